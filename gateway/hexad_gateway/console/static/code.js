// A form's call, written out for curl, Python and the shell so that it runs as it stands.
import { hasKey, modelPath } from "./gateway.js";
import { button, make } from "./view/page.js";

const quoted = (text) =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
const isMade = (file) => file.example || file.pasted !== undefined; // it is on no disk of the user's
const base = () => new URL(".", location).href;
const exampleUrl = (file) => `${base()}console/examples/${file.example}`;

export function copyable(title, text) {
  const pre = make("pre", { tabIndex: 0 }, text);
  const copy = button(
    "Copy",
    async () => {
      try {
        await navigator.clipboard.writeText(text);
      } catch {
        getSelection().selectAllChildren(pre); // a page without TLS has no clipboard, unless it is local
        document.execCommand("copy");
      }
      copy.textContent = "Copied";
      setTimeout(() => (copy.textContent = "Copy"), 2000);
    },
    "small",
  );
  return make("div.copyable", {}, make("div.bar", {}, make("span.hint", {}, title), copy), pre);
}

function literal(value) {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([k, v]) => `${literal(k)}: ${literal(v)}`)
    .join(", ")}}`;
}

// The lines that put pasted text and examples in a temporary folder.
function madeInShell(files) {
  const target = (file) => `"$dir"/${quoted(file.name)}`;
  const line = (file) =>
    file.example
      ? `curl -sS ${quoted(exampleUrl(file))} -o ${target(file)}`
      : `printf %s ${quoted(file.pasted)} > ${target(file)}`;
  return files.some(isMade) ? ["dir=$(mktemp -d)", ...files.filter(isMade).map(line)] : [];
}

function curl(model, { record, files, options }) {
  const words = [`curl ${quoted(base() + modelPath(model, "predict"))}`];
  const part = (file) => {
    const name = `"${file.name.replace(/["\\]/g, "\\$&")}"`;
    if (isMade(file)) return `files=@"$dir"/${quoted(file.name)}`;
    return quoted(`files=@${name}${file.name.includes("/") ? `;filename=${name}` : ""}`);
  };
  if (hasKey()) words.push('-H "Authorization: Bearer $HEXAD_API_KEY"');
  if (record)
    words.push(
      "-H 'content-type: application/json'",
      `-d ${quoted(JSON.stringify({ inputs: [record], options }))}`,
    );
  else
    words.push(
      ...files.map((file) => `-F ${part(file)}`),
      `--form-string ${quoted(`options=${JSON.stringify(options)}`)}`,
    );
  return [...madeInShell(files), words.join(" \\\n  ")].join("\n");
}

function shell(model, { record, files, options }) {
  const path = (file) =>
    isMade(file) ? `"$dir"/${quoted(file.name)}` : quoted(file.name.replace(/^-/, "./-"));
  const flag = ([name, x]) =>
    `--set ${quoted(`${name}=${typeof x === "string" ? x : JSON.stringify(x)}`)}`;
  const words = [
    "hexad score",
    model,
    ...(record ? ["-"] : files.map(path)),
    ...Object.entries(options).map(flag),
  ];
  const piped = record ? `printf %s ${quoted(JSON.stringify(record))} | ` : "";
  return [...madeInShell(files), `${piped}${words.join(" ")} --url ${quoted(base())}`].join("\n");
}

function python(model, { record, files, options }) {
  const path = (file) => (isMade(file) ? `folder / ${literal(file.name)}` : literal(file.name));
  const line = (file) =>
    file.example
      ? `urllib.request.urlretrieve(${literal(exampleUrl(file))}, ${path(file)})`
      : `(${path(file)}).write_text(${literal(file.pasted)}, "utf-8")`;
  const imports = `import pathlib, tempfile${files.some((file) => file.example) ? ", urllib.request" : ""}`;
  const made = files.filter(isMade).map(line);
  const inputs = record ? literal(record) : `[${files.map(path).join(", ")}]`;
  const given = [
    literal(model),
    inputs,
    ...Object.entries(options).map(([name, x]) => `${name}=${literal(x)}`),
  ];
  return [
    ...(made.length
      ? [imports, "import hexad", "", "folder = pathlib.Path(tempfile.mkdtemp())", ...made]
      : ["import hexad", ""]),
    `results = hexad.Client(${literal(base())}).predict(${given.join(", ")})`,
    'print(*results, sep="\\n")',
  ].join("\n");
}

export function callForms(model, given) {
  if (!given.record && !given.files.length) return make("p.hint", {}, "Choose the input first.");
  const hints = [
    given.files.some((file) => !isMade(file)) && "Run it in the folder that holds your files.",
    hasKey() && "Put your key in HEXAD_API_KEY first.",
  ];
  return [
    make("p.hint", {}, hints.filter(Boolean).join(" ")),
    ...Object.entries({ curl, Python: python, Shell: shell }).map(([title, write]) =>
      copyable(title, write(model, given)),
    ),
  ];
}
