// A form made from a JSON Schema, and its values read back.
import { make } from "./page.js";

const choices = (field) => (field.anyOf ?? [field]).filter((one) => one.type !== "null");
const isOnly = (field, ...types) => choices(field).every((one) => types.includes(one.type));

function control(field, long) {
  const values = isOnly(field, "boolean") ? [true, false] : choices(field)[0].enum;
  const usual = field.default === undefined || field.default === null ? "" : String(field.default);
  if (values) {
    const options = values.map((value) => make("option", { value }, String(value)));
    return make("select", {}, make("option", { value: "" }, usual && `default (${usual})`), ...options);
  }
  return long ? make("textarea", { rows: 5, spellcheck: false }) : make("input", { placeholder: usual });
}

export class Form {
  constructor(holder, schema, isLong = () => false) {
    this.fields = Object.entries(schema.properties ?? {}).map(([name, field]) => {
      const input = Object.assign(control(field, isLong(name)), { name });
      return { name, field, input };
    });
    holder.replaceChildren(
      ...this.fields.map(({ name, field, input }) =>
        make("label", {}, name, input, make("small", {}, field.description ?? "")),
      ),
    );
  }

  fill(values) {
    for (const { name, input } of this.fields) input.value = values[name] ?? "";
  }

  // What is left empty keeps its default. The server reads numbers, so 40kb may be one.
  values() {
    const filled = this.fields.filter(({ input }) => input.value.trim());
    return Object.fromEntries(filled.map(({ name, field, input }) => [name, typed(input.value, field)]));
  }
}

function typed(text, field) {
  if (isOnly(field, "string")) return text;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
