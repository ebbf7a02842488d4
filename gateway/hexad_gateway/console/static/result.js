// Run a call and show what comes of it. Every view is a file that the model's own service wrote.
import { Refusal, call, events, insist, modelPath } from "./gateway.js";
import { $, make, sleep } from "./page.js";

const SHOWN_BYTES = 200_000;
let current = new AbortController(), shownUrl = "";

const say = (text) => ($("status").textContent = text);
const complain = (...lines) => $("errors").append(...lines.map((line) => make("p", {}, line)));
const waiting = (why) => say(`Waiting, since ${why}. It will be picked up again.`);

export function clear() {
  current.abort();
  current = new AbortController();
  URL.revokeObjectURL(shownUrl);
  for (const id of ["errors", "downloads", "view"]) $(id).replaceChildren();
  $("progress").hidden = $("cancel").hidden = true;
  say("The result appears here.");
}

async function attend(card, hasFiles, work) {
  clear();
  const { signal } = current;
  say("Working…");
  $("progress").removeAttribute("value");
  $("progress").hidden = $("cancel").hidden = false;
  try {
    await work(signal);
    say(`Done, by ${card.model}.`);
  } catch (error) {
    if (signal.aborted) return;
    say("It failed.");
    complain(error.message);
  }
  if (hasFiles && $("errors").childElementCount) complain(`${card.model} reads: ${card.reads.join(", ")}.`);
  $("progress").hidden = $("cancel").hidden = true;
  $("status").scrollIntoView({ block: "nearest" });
}

async function show(response, signal) {
  const blob = await response.blob(), text = await blob.slice(0, SHOWN_BYTES).text();
  signal.throwIfAborted();
  const failed = Number(response.headers.get("hexad-failed"));
  const messages = JSON.parse(response.headers.get("hexad-errors"));
  complain(...messages, ...(failed > messages.length ? [`${failed} records failed in all.`] : []));
  if (blob.type.startsWith("image/")) {
    $("view").append(make("img", { src: (shownUrl = URL.createObjectURL(blob)), alt: "The result, drawn" }));
  } else if (blob.type.startsWith("text/html")) {
    // It may run no script. Its origin is ours only so that links within it work.
    const frame = make("iframe", { title: "The result", sandbox: "allow-same-origin" });
    $("view").append(Object.assign(frame, { src: (shownUrl = URL.createObjectURL(blob)) }));
  } else {
    const more = blob.size > SHOWN_BYTES ? "\n… download the result for the rest" : "";
    $("view").append(make("pre", { tabIndex: 0 }, text + more));
  }
}

function offer(card, fetchAs) {
  const save = async (format, button) => {
    button.ariaBusy = true;
    try {
      const href = URL.createObjectURL(await (await fetchAs(format)).blob());
      make("a", { href, download: `${card.model}.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      complain(error.message);
    }
    button.ariaBusy = false;
  };
  const button = (format) => make("button", { onclick: (e) => save(format, e.target) }, format);
  $("downloads").replaceChildren("Download", ...Object.keys(card.writes).map(button));
}

async function write(card, request, signal) {
  const text = make("pre", { className: "flowing" });
  $("view").append(text);
  for await (const event of events(await call(modelPath(card.model, "stream"), request))) {
    const error = event.error ?? event.results?.[0].error;
    if (error) throw new Refusal(error);
    if (event.results) return;
    signal.throwIfAborted();
    text.append(event.text);
  }
  throw new Error("the connection was lost before the text was whole");
}

function runRecord({ card, record, options }) {
  return attend(card, false, async (signal) => {
    const body = JSON.stringify({ inputs: [record], options });
    const request = { method: "POST", body, headers: { "content-type": "application/json" }, signal };
    const fetchAs = (format) => call(`${modelPath(card.model, "predict")}?format=${format}`, request);
    if (card.streamed) await write(card, request, signal);
    else await show(await fetchAs(card.view), signal);
    offer(card, fetchAs);
  });
}

// Files become a job, whose id is kept so that a reloaded page finds it again.
function runFiles({ card, files, options }) {
  const body = new FormData();
  body.append("options", JSON.stringify(options));
  for (const file of files) body.append("files", file);
  const attempt = async (format, signal) => {
    const headers = { "idempotency-key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
    const path = `${modelPath(card.model, "jobs")}?format=${format}`;
    const post = async () => (await call(path, { method: "POST", body, headers, signal })).json();
    const { id } = await insist(post, signal, waiting);
    localStorage.setItem(`job ${card.model}`, id);
    return follow(card, id, signal);
  };
  return attend(card, true, (signal) =>
    attempt(card.view, signal).catch(async (error) => {
      // A picture holds only so many records; the results are still worth having.
      if (error.code !== "bad_input" || card.view === "txt") throw error;
      await attempt("txt", signal);
      complain(`It is shown as text, since ${error.message}`);
    }),
  );
}

async function follow(card, id, signal) {
  const path = `v1/jobs/${encodeURIComponent(id)}`;
  const fetchAs = (format) => insist(() => call(`${path}/result?format=${format}`, { signal }), signal, waiting);
  for (let pause = 0.1; ; pause = Math.min(1.2 * pause, 2)) {
    const job = await insist(async () => (await call(path, { signal })).json(), signal, waiting);
    if (job.status === "done") {
      await show(await fetchAs(job.format), signal);
      return offer(card, fetchAs);
    }
    if (job.ended) throw new Refusal(job.error ?? { message: "the job was cancelled" });
    if (job.progress) $("progress").value = job.progress;
    if (job.error) waiting(job.error.message);
    else say(`The job is ${job.status}: ${Math.round(100 * job.progress)}%.`);
    await sleep(pause);
  }
}

export function run(given) {
  localStorage.removeItem(`job ${given.card.model}`);
  return given.record ? runRecord(given) : runFiles(given);
}

export function pickUp(card) {
  const id = localStorage.getItem(`job ${card.model}`);
  if (!id) return;
  const forget = (error) => {
    if (error instanceof Refusal) localStorage.removeItem(`job ${card.model}`);
    throw error;
  };
  attend(card, false, (signal) => follow(card, id, signal).catch(forget));
}

export async function cancel(card) {
  const id = localStorage.getItem(`job ${card.model}`);
  clear();
  try {
    if (id) await call(`v1/jobs/${encodeURIComponent(id)}`, { method: "DELETE" });
    localStorage.removeItem(`job ${card.model}`);
    say("Cancelled.");
  } catch (error) {
    complain(`The job could not be cancelled: ${error.message}`);
  }
}
