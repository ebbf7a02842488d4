// A task's page: its form, and beside it one run or else the latest runs.
import { downloadNote, isHuge, scores } from "./about.js";
import { callForms } from "./code.js";
import { hasExample, ofExample, ofRun } from "./draft.js";
import { bytes } from "./files.js";
import { Form } from "./form.js";
import { call, jobPath } from "./gateway.js";
import { followRun, progress } from "./run.js";
import { hasFailed, runAddress, runList } from "./runs.js";
import { submit } from "./submit.js";
import { button, fill, make } from "./view/page.js";
import { messages } from "./view/view.js";

const signature = ({ files, ...rest }) =>
  JSON.stringify([
    rest,
    files.map((file) => [file.name, file.pasted ?? [file.size, file.example ?? file.lastModified]]),
  ]);

function heading(name, card, services) {
  const group = ({ title, tasks }) =>
    make(
      "optgroup",
      { label: title },
      tasks.flatMap(({ models }) => models).map((model) => new Option(model)),
    );
  const models = make("select", { id: "model", ariaLabel: "Model" }, services.map(group));
  Object.assign(models, { value: name, onchange: () => (location.hash = models.value) });
  const sentence = card?.description ?? "This model is not served now.";
  return make(
    "header.title.bar",
    {},
    make("div", {}, make("h1", {}, name), make("p", {}, sentence)),
    card && models,
  );
}

export class TaskPage {
  // `signal` ends when the page is left. Without a `card` it only shows a run.
  constructor(name, card, services, signal) {
    Object.assign(this, { name, card, signal, shown: new AbortController() });
    signal.addEventListener("abort", () => this.shown.abort());
    this.result = make("section.card.result", { ariaLabel: "Result" });
    const columns = make(card ? "div.columns" : "div", {}, card && this.side(), this.result);
    this.element = [heading(name, card, services), columns];
  }

  side() {
    const { card } = this;
    const calls = make("div.stack", { id: "calls" });
    const code = make(
      "details",
      {},
      make("summary", {}, "This call in curl, Python and the shell"),
      calls,
    );
    const writeCalls = () => code.open && fill(calls, callForms(card.model, this.form.given()));
    code.ontoggle = writeCalls;
    this.form = new Form(card, writeCalls);
    this.runButton = make("button.chief", {}, "Run");
    const onsubmit = (event) => {
      event.preventDefault();
      this.run();
    };
    const example =
      hasExample(card) && button("Load the example", () => this.load(ofExample(card, this.signal)));
    const about = make(
      "details",
      {},
      make("summary", {}, "Scores and training data"),
      make("div.stack.about", {}, scores(card)),
    );
    this.downloadNote = downloadNote(card);
    const buttons = make("div.buttons", {}, this.runButton, example);
    return make(
      "div.stack",
      {},
      make(
        "form.card",
        { onsubmit, noValidate: true, ariaLabel: "Input" },
        this.form.element,
        this.downloadNote,
        buttons,
      ),
      make("div.card.asides", {}, about, code),
    );
  }

  // Clear the result's side for something else, and end what was being followed there.
  takeOver(...children) {
    this.shown.abort();
    this.shown = new AbortController();
    fill(this.result, ...children);
    return this.shown.signal;
  }

  // On a narrow screen the result is under the form.
  reveal() {
    const { top } = this.result.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) this.result.scrollIntoView();
  }

  async open(id) {
    const signal = this.takeOver();
    if (id === "example" && this.card && hasExample(this.card)) {
      history.replaceState(null, "", `#${this.name}`); // or going back would run it again
      if (!(await this.load(ofExample(this.card, this.signal)))) return;
      if (!isHuge(this.card)) return this.run();
      const hint = make("p", {}, "The example is in the form. Press Run to start.");
      const title = make("h2", {}, `This needs a download of ${this.card.download_gb} GB`);
      fill(this.result, make("div.empty", {}, title, hint));
      this.reveal();
    } else if (id) {
      const fields = this.form?.optionFields ?? [];
      const reword = this.form?.reword ?? ((message) => message);
      const again = this.card && ((job) => this.again(job));
      await followRun(
        this.result,
        id,
        { reword, fields, again, ended: (job) => this.ended(job) },
        signal,
      );
      if (!signal.aborted && !document.activeElement.matches("input, textarea, select"))
        this.reveal();
    } else {
      const example =
        hasExample(this.card) &&
        make("a.button", { href: `#${this.name}/example` }, "Run the example");
      const hint = make("p.hint", {}, "Give an input and press Run.");
      const empty = make("div.empty", {}, make("h2", {}, "The result appears here"), hint, example);
      fill(this.result, empty, make("h3", {}, "Latest runs"), runList(signal, this.name));
    }
  }

  async load(draft) {
    try {
      this.form.load(await draft);
      return true;
    } catch (error) {
      if (!this.signal.aborted)
        this.form.element.prepend(
          make("p.fault", { role: "alert" }, `It could not be loaded: ${error.message}.`),
        );
      return false;
    }
  }

  async again(job) {
    await this.load(ofRun(this.card, job, this.signal));
    this.form.element.scrollIntoView({ block: "center" });
    this.runButton.focus({ preventScroll: true });
  }

  ended(job) {
    if (job.id === this.latest?.id && job.status === "done" && this.downloadNote) {
      this.downloadNote.remove();
      this.card.download_gb = 0;
    }
    if (job.id === this.latest?.id && hasFailed(job))
      this.form.point(job.error?.message ?? job.errors[0]);
  }

  // Pressed again while the same input is under way, it shows that run and starts no other.
  async run() {
    if (this.isSending) return;
    if (!this.form.isComplete())
      return this.refuse("The form is not complete. Mend what it marks, and run again.");
    this.isSending = this.runButton.ariaDisabled = true;
    try {
      const given = this.form.given();
      await this.checkFiles(given);
      if (!(await this.isUnderWay(given)))
        this.latest = { ...(await this.send(given)), signature: signature(given) };
      if (!this.signal.aborted) location.hash = runAddress(this.latest);
    } catch (error) {
      if (error.name === "AbortError") return this.open();
      this.refuse(this.form.reword(error.message));
      this.form.point(error.message);
    } finally {
      this.isSending = false;
      this.runButton.ariaDisabled = null;
    }
  }

  async checkFiles({ files }) {
    if (!(await this.form.files.check(files)))
      throw new Error("A file has changed since it was chosen. Choose it again.");
  }

  async isUnderWay(given) {
    if (this.latest?.signature !== signature(given)) return false;
    return call(jobPath(this.latest.id)).then(
      ({ body }) => !body.ended,
      (error) => error.code !== "not_found",
    );
  }

  // Show something that is no run, and so has the task's own address.
  showInstead(...children) {
    if (this.signal.aborted) return;
    if (location.hash !== `#${this.name}`) history.pushState(null, "", `#${this.name}`);
    this.takeOver(...children);
  }

  refuse(message) {
    const status = make(
      "span",
      { id: "status", role: "status" },
      make("span.badge.failed", {}, "Failed"),
    );
    const head = make("div.buttons.name", {}, make("h2", {}, "Not run"), status);
    this.showInstead(head, messages("failures", "Why it failed", [message]));
  }

  async send(given) {
    const [cancelled, state] = [new AbortController(), make("div", {}, progress(0, "Sending."))];
    const moved = (sent, all) =>
      fill(state, progress(sent / all, `Sent ${bytes(sent)} of ${bytes(all)}.`));
    const cancel = button("Cancel", () => cancelled.abort());
    this.showInstead(make("div.bar", {}, make("h2", {}, "Uploading"), cancel), state);
    this.reveal();
    return submit(this.name, given, {
      signal: cancelled.signal,
      moved,
      check: () => this.checkFiles(given),
    });
  }
}
