// A control for each field of a JSON Schema, which reads and writes one key of an object of values.
import { fill, make } from "./view/page.js";

const OTHER = "\0other";
let made = 0;

const variants = (field) => (field.anyOf ?? [field]).filter((one) => one.type !== "null");
const isOnly = (field, ...types) => variants(field).every((one) => types.includes(one.type));
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const sentence = (text) => capital(text.replaceAll("`", "")).replace(/(?<![.\]])$/, ".");
const asText = (value) =>
  typeof value === "string" ? value : value === undefined ? "" : JSON.stringify(value);

// The server reads numbers too: 40kb may be one, and a long seed would be rounded here.
function parsed(text, field) {
  if (isOnly(field, "string") || /^\d{16,}$/.test(text)) return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

// A schema's fields, with what the model's card adds to each.
export function fieldsOf(schema, card) {
  return Object.entries(schema.properties ?? {}).map(([name, own]) => {
    const resolved = (one) =>
      one.$ref ? { ...schema.$defs[one.$ref.split("/").pop()], ...one } : one;
    const spaced = name.replaceAll("_", " ");
    const title = own.title?.toLowerCase() === spaced || !own.title ? capital(spaced) : own.title;
    const required = schema.required?.includes(name);
    return {
      ...resolved(own),
      anyOf: variants(own).map(resolved),
      name,
      title,
      required,
      ...card.form[name],
    };
  });
}

export class Control {
  constructor(field, values, changed, { long = false } = {}) {
    Object.assign(this, { field, values, changed, long, id: `control-${made++}` });
    this.element = make("div.field");
    this.fault = make("p.fault", { id: `${this.id}-fault` });
    const known = isOnly(field, "boolean")
      ? [true, false]
      : variants(field).flatMap((one) => one.enum ?? []);
    const words = (value) => ({ true: "Yes", false: "No" })[value] ?? String(value);
    const titles = known.length
      ? known.map((x) => [x, field.choices?.[x] ?? words(x)])
      : Object.entries(field.choices ?? {});
    this.offer(titles, {
      open: !variants(field).every((one) => one.enum || one.type === "boolean"),
    });
  }

  // `choices` are pairs of a value and its title. An `open` list also takes any other value.
  offer(choices, { open = false, placeholder } = {}) {
    const { field, id } = this;
    const isBox = isOnly(field, "boolean") && typeof field.default === "boolean";
    const isList = choices.length > 0 || !open;
    const parts = isBox
      ? [this.box()]
      : isList
        ? this.list(choices, open, placeholder)
        : [this.text()];
    const hint =
      field.description && make("small", { id: `${id}-hint` }, sentence(field.description));
    const label = make("label", { htmlFor: id }, field.title);
    this.input = Object.assign(parts[0], { id, name: field.name });
    this.input.setAttribute("aria-describedby", `${id}-fault ${id}-hint`);
    fill(
      this.element,
      isBox ? make("div.box", {}, parts, label) : [label, ...parts],
      this.fault,
      hint,
    );
  }

  set(value) {
    if (value === undefined)
      delete this.values[this.field.name]; // it keeps its default
    else this.values[this.field.name] = value;
    this.complain("");
    this.changed();
  }

  complain(message) {
    fill(this.fault, message);
    this.input.ariaInvalid = message ? "true" : null;
  }

  box() {
    const { name, default: usual } = this.field;
    const onchange = ({ target }) =>
      this.set(target.checked === usual ? undefined : target.checked);
    return make("input", { type: "checkbox", checked: this.values[name] ?? usual, onchange });
  }

  text() {
    const { name, default: usual } = this.field;
    const oninput = ({ target }) =>
      this.set(target.value.trim() ? parsed(target.value, this.field) : undefined);
    const placeholder = usual === null || usual?.length === 0 ? "" : asText(usual);
    const properties = {
      value: asText(this.values[name]),
      placeholder,
      oninput,
      autocomplete: "off",
    };
    return this.long ? make("textarea", { rows: 4, ...properties }) : make("input", properties);
  }

  list(choices, open, placeholder) {
    const { name, title, default: usual } = this.field;
    const value = this.values[name] ?? usual;
    const hasDefault = choices.some(([choice]) => choice === usual);
    const all = [...(hasDefault ? [] : [[undefined, placeholder ?? "Automatic"]]), ...choices];
    const at = all.findIndex(
      ([choice]) => choice === value || (choice === undefined && value === usual),
    );
    if (at < 0 && !open) all.push([value, asText(value)]);
    if (open) all.push([OTHER, "Another\u2026"]);
    const other = Object.assign(this.text(), {
      hidden: at >= 0 || !open,
      ariaLabel: `${title}: another`,
      placeholder: "",
    });
    const select = make(
      "select",
      {},
      all.map(([choice, text]) => new Option(text, choice === OTHER ? text : asText(choice))),
    );
    select.selectedIndex = at < 0 ? all.length - 1 : at;
    select.onchange = () => {
      const [choice] = all[select.selectedIndex];
      Object.assign(other, { hidden: choice !== OTHER, value: "" }).focus();
      this.set([OTHER, usual].includes(choice) ? undefined : choice);
    };
    return [select, other];
  }
}
