// A model's form, made from its card. It edits a draft.
import { Control, fieldsOf } from "./controls.js";
import { FIELDS, filesOf, formats, recall, remember } from "./draft.js";
import { FileList, suffixOf } from "./files.js";
import { call, modelPath } from "./gateway.js";
import { button, fill, make } from "./view/page.js";
import { fieldIn, reworded } from "./words.js";

const FEW_OPTIONS = 3; // so few are all in sight
const HEAD_BYTES = 256_000,
  WHOLE_BYTES = 32e6; // of a table, that are sent to learn its columns
const isColumn = ({ field }) => field.name.endsWith("_column");
const compared = (name) => name.trim().toLowerCase().replace(/\s+/g, "_");

async function columnsOf(card, file) {
  let part = file;
  if (/\.(csv|tsv|tab|jsonl)$/i.test(file.name) && file.size > HEAD_BYTES) {
    part = file.slice(
      0,
      new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer()).lastIndexOf(10) + 1,
    );
  }
  if (!part.size || part.size > WHOLE_BYTES || suffixOf(file.name) === "txt") return [];
  const body = new FormData();
  body.append("files", part, file.name);
  return (await call(modelPath(card.model, "columns"), { method: "POST", body })).body.columns;
}

export class Form {
  constructor(card, changed) {
    Object.assign(this, { card, changed, element: make("div.stack") });
    this.optionFields = fieldsOf(card.options, card);
    const isTyped = (field) =>
      !(field.name in card.options.properties) &&
      (field.required || field.name in (card.example ?? {}));
    this.inputFields = fieldsOf(card.input, card).filter(isTyped);
    this.load(recall(card));
  }

  load(draft) {
    const { card } = this;
    const edited = () => this.edited();
    this.draft = draft;
    this.columns = { of: null, names: [] };
    this.files = new FileList(card, draft.files, edited);
    this.typed = this.inputFields.map(
      (x) => new Control(x, draft.fields, edited, { long: x.type === "string" }),
    );
    this.options = this.optionFields.map((field) => new Control(field, draft.options, edited));
    this.options
      .filter(({ field }) => field.reference)
      .forEach((control) => this.offerReferences(control));
    const isCommon = ({ field }) =>
      field.required || field.common || this.options.length <= FEW_OPTIONS;
    const folded = this.options.filter((control) => !isCommon(control));
    const open = folded.some(({ field }) => field.name in draft.options);
    const rank = ({ field }) => [...Object.keys(card.form), field.name].indexOf(field.name);
    const elements = (controls) => controls.map(({ element }) => element);
    fill(
      this.element,
      this.inputs(),
      elements(this.options.filter(isCommon).sort((a, b) => rank(a) - rank(b))),
      folded.length > 0 &&
        make(
          "details",
          { open },
          make("summary", {}, "More options"),
          make("div.stack", {}, elements(folded)),
        ),
    );
    this.edited();
  }

  inputs() {
    const { draft } = this;
    const change = (changes) => {
      Object.assign(draft, changes);
      this.edited();
    };
    const known = formats(this.card);
    if (draft.way === "text" && !known.some(([format]) => format === draft.format))
      known.push([draft.format, draft.format]);
    const format = make(
      "select",
      { id: "format", ariaLabel: "What the text is" },
      known.map(([x, text]) => new Option(text, x)),
    );
    Object.assign(format, {
      value: draft.format,
      onchange: () => change({ format: format.value }),
    });
    const input = make("textarea.code", {
      id: "pasted",
      rows: 7,
      value: draft.text,
      spellcheck: false,
      ariaLabel: "Pasted text",
    });
    const fault = make("p.fault", { role: "alert" });
    this.pasted = {
      input,
      element: make("div.field", {}, input, fault),
      complain: (message) => fill(fault, message),
    };
    input.oninput = () => {
      fill(fault);
      change({ text: input.value });
    };
    this.ways = {
      text: button("Type or paste", () => change({ way: "text" })),
      files: button("Files", () => change({ way: "files" })),
    };
    this.text = make(
      "div.stack",
      {},
      format,
      this.typed.map(({ element }) => element),
      this.pasted.element,
    );
    return [
      known.length > 0 && make("div.buttons.tabs.ways", {}, Object.values(this.ways)),
      this.text,
      this.files.element,
    ];
  }

  offerReferences(control) {
    const names = (this.card.references ?? []).map((each) => each.split("@")[0]);
    const { name, required } = control.field;
    const own = names.filter((each) => !each.startsWith("example-"));
    if (required && own.length === 1) this.draft.options[name] ??= own[0];
    const all = new Set([...names, this.card.example_options[name]].filter(Boolean));
    const command = "To add one, run on the server: hexad references add NAME FASTA [GTF]";
    if (required && !own.length)
      control.field = {
        ...control.field,
        description: `There is only the example's yet. ${command}`,
      };
    control.offer(
      [...all].map((each) => [each, each]),
      { placeholder: required ? "Choose a reference" : "None" },
    );
  }

  get isTyped() {
    return this.draft.way === "text" && this.draft.format === FIELDS;
  }

  edited() {
    const { draft, isTyped } = this;
    for (const [way, tab] of Object.entries(this.ways)) tab.ariaPressed = way === draft.way;
    this.text.hidden = draft.way !== "text";
    this.files.element.hidden = draft.way !== "files";
    this.pasted.element.hidden = isTyped;
    for (const { element } of this.typed) element.hidden = !isTyped;
    for (const { element } of this.options.filter(isColumn)) element.hidden = isTyped;
    remember(this.card, draft);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.offerColumns(), draft.way === "text" ? 400 : 0);
    this.changed?.();
  }

  async offerColumns() {
    const [file] = filesOf(this.draft);
    const of = file?.pasted === undefined ? file : file.name + file.pasted;
    if (!this.options.some(isColumn) || of === this.columns.of) return;
    const columns = (this.columns = { of, names: [] });
    if (file) columns.names = await columnsOf(this.card, file).catch(() => []); // a name can still be typed
    if (columns !== this.columns) return;
    for (const control of this.options.filter(isColumn)) {
      const { name, default: usual } = control.field;
      const has = (value) => columns.names.some((each) => compared(each) === compared(value));
      if (columns.names.length && !has(control.values[name] ?? usual)) delete control.values[name];
      const choices = columns.names.map((each) => [compared(each) === usual ? usual : each, each]);
      control.offer(choices, { open: true, placeholder: "Choose a column" });
    }
  }

  drop(transfer) {
    this.draft.way = "files";
    this.files.drop(transfer);
  }

  // What is to be sent: the options, and either a record or files.
  given() {
    const { fields, options } = this.draft;
    const used = Object.entries(options).filter(
      ([name]) => !(this.isTyped && name.endsWith("_column")),
    );
    return {
      record: this.isTyped ? { ...fields } : undefined,
      files: [...filesOf(this.draft)],
      options: Object.fromEntries(used),
    };
  }

  // Whether it can be sent. If not, the first place that is at fault has the focus.
  isComplete() {
    const { draft } = this;
    const isMissing = ({ field, values }) => field.required && !(field.name in values);
    const faults = [...(this.isTyped ? this.typed : []), ...this.options]
      .filter(isMissing)
      .map((control) => [
        control,
        control.input.localName === "select" ? "Choose one." : "Fill this in.",
      ]);
    if (draft.way === "files" && !draft.files.length)
      faults.unshift([this.files, "Choose a file, or load the example."]);
    if (draft.way === "text" && !this.isTyped && !draft.text.trim())
      faults.unshift([this.pasted, "Paste some text, or load the example."]);
    for (const [place, message] of faults) place.complain(message);
    faults[0]?.[0].input.focus();
    return !faults.length;
  }

  reword = (message) => reworded(message, [...this.optionFields, ...this.inputFields]);

  // Show a message of the server's at the field that it names.
  point(message) {
    const controls = [...this.options, ...this.typed];
    const field = fieldIn(
      message,
      controls.map((control) => control.field),
    );
    const control = controls.find((each) => each.field === field);
    if (!control) return;
    control.complain(
      this.reword(message).replace(`\u201c${field.title}\u201d: `, "").replace(/^it/, "It"),
    );
    control.element.closest("details")?.setAttribute("open", "");
    control.input.focus();
  }
}
