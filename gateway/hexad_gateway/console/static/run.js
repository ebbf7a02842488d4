// One run: its progress until it ends, and then its result and its downloads.
import { call, get, jobPath, sleep } from "./gateway.js";
import { badge, began, hasFailed, runName, settings, stopButton, took } from "./runs.js";
import { button, fill, make } from "./view/page.js";
import { messages, view } from "./view/view.js";

const plotly = async () => "console/plotly.js";
// A first file's name without its suffix, or that of the folder that it came in.
const stemOf = ({ files }) =>
  files[0]?.replace(/\/.*|(?<=.)\.[^./]*(\.(gz|bgz|gzip))?$/i, "") ?? "typed";

export function progress(share, words) {
  const bar = make("progress", { ariaLabel: "Progress" });
  if (share) bar.value = share;
  return make("div.progress", {}, bar, make("p.hint", {}, words));
}

function inWords(fields, name, value) {
  const field = fields.find((each) => each.name === name);
  return `${field?.title ?? name}: ${{ true: "yes", false: "no", ...field?.choices }[value] ?? value}`;
}

function underWay(job) {
  if (job.error)
    return progress(job.progress, `Waiting, since ${job.error.message}. It goes on by itself.`);
  if (job.status === "queued")
    return progress(0, "Waiting for its turn. You can leave, and find it under Runs.");
  const far = job.progress
    ? `${Math.floor(100 * job.progress)}% done.`
    : "Working. A model's first run also loads it, and may download it.";
  return [
    progress(job.progress, `${far} You can leave, and find it under Runs.`),
    job.text && make("p.streamed", {}, job.text),
  ];
}

function downloads(job, offered, reword) {
  const fault = make("p.fault", { role: "alert" });

  async function save({ format, file, ending = format }, pressed) {
    const path = `${jobPath(job.id)}/result?${new URLSearchParams(file ? { file } : { format })}`;
    if (pressed.ariaBusy) return;
    pressed.ariaBusy = true;
    try {
      const { headers, body } = await call(path, {}, "blob");
      const name = file
        ? decodeURIComponent(headers.get("hexad-name")).replace("/", ".")
        : `${job.model}.${ending}`;
      const href = URL.createObjectURL(body);
      make("a", { href, download: `${stemOf(job)}.${name}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      fill(fault);
    } catch (error) {
      fill(fault, `It could not be downloaded: ${reword(error.message)}.`);
    }
    pressed.ariaBusy = null;
  }

  const buttons = offered.map((each) => {
    const suffix = (each.ending ?? each.format ?? each.file).split(".").pop();
    const made = button(
      [each.label, suffix !== "*" && make("small", {}, ` .${suffix}`)],
      () => save(each, made),
      "download",
    );
    return made;
  });
  const rest = buttons
    .filter((_, index) => offered[index].more)
    .map((each) => Object.assign(each, { hidden: true }));
  const more = button("More\u2026", () => {
    for (const each of [...rest, more]) each.hidden = each === more;
    rest[0].focus();
  });
  return make(
    "div",
    { role: "group", ariaLabel: "Downloads" },
    make("div.buttons", {}, buttons, rest.length > 0 && more),
    fault,
  );
}

// `page` has its options' `fields`, `reword(message)`, `ended(job)` and, if its model is there, `again(job)`.
export async function followRun(holder, id, page, signal) {
  const [head, body, fault] = [
    make("header.stack"),
    make("div.stack"),
    make("p.fault", { role: "alert" }),
  ];
  const status = make("span", { id: "status", role: "status" });
  let job;

  function drawHead() {
    const deletes = job.ended; // a cancelled job may be seen to end before its cancel is answered
    const stopped = (error) =>
      error ? fill(fault, error.message) : deletes && location.replace(`#${job.model}`);
    const options = settings(job).map(([name, value]) => inWords(page.fields, name, value));
    const again =
      page.again && job.ended && button("Run again with changes", () => page.again(job));
    fill(status, badge(job));
    fill(
      head,
      make(
        "div.bar",
        {},
        make("div.buttons.name", {}, make("h2", {}, runName(job)), status),
        make("div.buttons", {}, again, stopButton({ ...job }, stopped)),
      ),
      make(
        "p.hint",
        {},
        [began(job), job.ended && took(job), ...options].filter(Boolean).join(" \u00b7 "),
      ),
      job.files.length > 3 &&
        make("details.hint", {}, make("summary", {}, "Its files"), job.files.join(", ")),
    );
  }

  async function drawResult() {
    if (job.status === "cancelled")
      return fill(body, make("p.hint", {}, "It was cancelled before it ended."));
    if (job.status === "failed")
      return fill(body, messages("failures", "Why it failed", [page.reword(job.error.message)]));
    fill(body, progress(0, "Fetching the result."));
    const result = await get(`${jobPath(id)}/result?format=view`, signal).catch((error) => {
      signal.throwIfAborted();
      fill(body, downloads(job, [{ label: "Results", format: job.format }], page.reword));
      throw error;
    });
    const offered = !hasFailed(job) && downloads(job, result.downloads, page.reword);
    fill(body, view(result, plotly, { reword: page.reword, downloads: offered }));
  }

  fill(holder, head, fault, body);
  try {
    for (let pause = 0.1; !job?.ended; pause = job.text ? 0.25 : Math.min(1.15 * pause, 1.5)) {
      if (job) await sleep(pause);
      const before = job?.status;
      job = await get(jobPath(id), signal);
      if (job.status !== before) drawHead();
      if (!job.ended) fill(body, underWay(job));
    }
    page.ended(job);
    await drawResult();
  } catch (error) {
    if (!signal.aborted)
      body.prepend(
        messages("failures", job ? "It cannot be shown" : "No such run", [error.message]),
      );
  }
}
