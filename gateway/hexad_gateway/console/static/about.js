// A model's card, and a call written out for other interfaces.
import { hasKey, modelPath } from "./gateway.js";
import { make } from "./page.js";

const row = (tag, ...cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
const figure = (value) => (value === undefined ? "" : String(Number(value.toPrecision(3))));

export function scores(card) {
  const rows = Object.entries(card.metrics).map(([name, value]) =>
    row("td", name, figure(value), figure(card.baseline[name])),
  );
  return [
    make("p", {}, `${card.model}@${card.version}. Tested on: ${card.split}`),
    make("table", {}, row("th", "", "Model", "Baseline"), ...rows),
    make("p", {}, `The baseline: ${card.baseline_method}`),
    make("h3", {}, "Trained on"),
    make("ul", {}, ...card.data.map((x) => make("li", {}, `${x.name} (licence: ${x.licence})`))),
  ];
}

const quoted = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const asPath = (name) => (name.startsWith("-") ? `./${name}` : name);

function python(value) {
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value).map(([k, v]) => `${python(k)}: ${python(v)}`).join(", ")}}`;
}

export function forms({ card, record, files, options }) {
  const base = new URL(".", location).href, names = files.map((file) => file.name);
  const curl = ["curl", quoted(base + modelPath(card.model, "predict"))];
  if (hasKey()) curl.push('-H "Authorization: Bearer $HEXAD_API_KEY"');
  if (record) {
    const body = JSON.stringify({ inputs: [record], options });
    curl.push("-H 'content-type: application/json' -d", quoted(body));
  } else {
    curl.push(...names.map((name) => `-F ${quoted(`files=@"${name.replace(/["\\]/g, "\\$&")}"`)}`));
    curl.push("--form-string", quoted(`options=${JSON.stringify(options)}`));
  }
  const pairs = Object.entries(options);
  const given = [python(card.model), python(record ?? names), ...pairs.map(([k, v]) => `${k}=${python(v)}`)];
  const flags = pairs.map(([k, v]) => `--set ${quoted(`${k}=${typeof v === "string" ? v : JSON.stringify(v)}`)}`);
  const command = ["hexad score", card.model, ...(record ? ["-"] : names.map(asPath).map(quoted)), ...flags];
  const piped = record ? `printf %s ${quoted(JSON.stringify(record))} | ` : "";
  return Object.entries({
    curl: curl.join(" "),
    Python: `import hexad\nresults = hexad.Client(${python(base)}).predict(${given.join(", ")})`,
    Shell: `${piped}${command.join(" ")} --url ${quoted(base)}`,
  }).flatMap(([title, text]) => [make("h3", {}, title), make("pre", { tabIndex: 0 }, text)]);
}
