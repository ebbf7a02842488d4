// The list of a key's runs, and the words for one.
import { isPasted } from "./draft.js";
import { cancelJob, deleteJob, get, sleep } from "./gateway.js";
import { button, count, fill, make } from "./view/page.js";

const STATUS = {
  queued: "Queued",
  running: "Running",
  done: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};
const PAGE = 50,
  MOST = 1000;

// A job is done when each record has had its answer, even if every answer is an error.
export const hasFailed = (job) =>
  job.status === "failed" || (job.failed > 0 && job.failed === job.records);
export const runAddress = (job) => `#${job.model}/${job.id}`;
export const began = (job) =>
  new Date(1000 * job.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const settings = (job) =>
  Object.entries(job.options).map(([name, x]) => [
    name,
    typeof x === "string" ? x : JSON.stringify(x),
  ]);

export function badge(job) {
  const status = hasFailed(job) ? "failed" : job.status;
  if (status === "done" && job.failed)
    return make("span.badge.partly", {}, `Done, ${job.failed} failed`);
  return make(`span.badge.${status}`, {}, STATUS[status]);
}

export function runName({ files, preview }) {
  if (files.length > 3) return `${files[0]} and ${count(files.length - 1, "more file")}`;
  if (isPasted(files)) return "Pasted text";
  return files.join(", ") || preview || "Typed input";
}

export function took({ created, ended }) {
  const seconds = ended - created;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// Cancel while it runs, and Delete afterwards. `then` is given the error, if there was one.
export function stopButton(job, then) {
  const act = (action) => action(job.id).then(() => then(), then);
  if (!job.ended) return button("Cancel", () => act(cancelJob));
  const isSure = () => confirm(`Delete the run of ${runName(job)}, with its files and results?`);
  return button("Delete", () => isSure() && act(deleteJob));
}

// It keeps itself up to date until `signal`. Given a `model`, it lists only that one's latest runs.
export function runList(signal, model) {
  const [list, fault] = [make("ul.runs"), make("p.fault", { role: "alert" })];
  const none = make(
    "p.hint",
    { hidden: true },
    model ? "None yet." : "None yet. Choose a task, and run it.",
  );
  let [limit, rows] = [PAGE, new Map()];
  const older = button("Show older runs", () => {
    limit = Math.min(2 * limit, MOST);
    refresh();
  });

  const row = (job) =>
    make(
      "li",
      {},
      make(
        "div",
        {},
        make("a", { href: runAddress(job) }, runName(job)),
        make(
          "p.hint",
          {},
          [!model && job.model, began(job), ...settings(job).map((x) => x.join(" = "))]
            .filter(Boolean)
            .join(" \u00b7 "),
        ),
      ),
      badge(job),
      stopButton(job, (error) => {
        fill(fault, error?.message);
        refresh();
      }),
    );

  // A row is made again only if its status has changed, so that it keeps the focus.
  async function refresh() {
    const page = await get(`v1/jobs?limit=${limit}`, signal).catch((error) => {
      if (!signal.aborted) fill(fault, error.message);
    });
    if (!page) return;
    const jobs = model ? page.data.filter((job) => job.model === model).slice(0, 8) : page.data;
    const keys = jobs.map((job) => job.id + job.status);
    const hasChanged = keys.join() !== [...rows.keys()].join();
    rows = new Map(jobs.map((job, n) => [keys[n], rows.get(keys[n]) ?? row(job)]));
    if (hasChanged) fill(list, [...rows.values()]);
    none.hidden = jobs.length > 0;
    older.hidden = Boolean(model) || !page.has_more || limit === MOST;
  }

  async function keepUp() {
    for (; !signal.aborted; await sleep(2)) if (!document.hidden || !rows.size) await refresh();
  }

  older.hidden = true;
  keepUp();
  return make("div", {}, fault, list, none, older);
}

export const runsPage = (signal) => [
  make(
    "header.title",
    {},
    make("h1", {}, "Runs"),
    make("p", {}, "Your runs on this server, from any tab or program."),
  ),
  make("div.card", {}, runList(signal)),
];
