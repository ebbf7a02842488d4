// The console knows a model only by its card, so a new task needs no change here.
import { forms, scores } from "./about.js";
import { call, hasKey, useKey } from "./gateway.js";
import { $, make } from "./page.js";
import * as result from "./result.js";
import { Form } from "./schema.js";

const FIELDS = "fields";
let cards = [], card, fields, options;

const isFlat = (record) => record && Object.values(record).every((x) => typeof x !== "object");

async function start() {
  try {
    cards = (await (await call("v1/models")).json()).data;
  } catch (error) {
    const needsKey = error.code === "unauthorized";
    $("sign-in").hidden = !needsKey;
    $("trouble").textContent = needsKey ? (hasKey() ? "That key is not known here." : "") : error.message;
    return $("key").focus();
  }
  $("sign-in").hidden = true;
  $("trouble").textContent = cards.length ? "" : "No service is answering. Reload in a moment.";
  $("model").replaceChildren(...cards.map(({ model }) => make("option", {}, model)));
  if (cards.length) choose();
}

function choose() {
  const named = decodeURIComponent(location.hash.slice(1));
  card = cards.find(({ model }) => model === named) ?? cards[0];
  $("model").value = card.model;
  document.querySelector("main").hidden = false;
  $("description").textContent = card.description;
  $("reads").textContent = `It reads ${card.reads.join(", ")}.`;
  $("about").replaceChildren(...scores(card));
  $("example").hidden = !card.example && !card.example_files.length;
  const typed = isFlat(card.example);
  fields = new Form($("fields"), typed ? card.input : {}, (name) => card.example[name]?.length > 15);
  options = new Form($("options"), card.options);
  options.fill(card.view_options);
  $("settings").open = false;
  $("settings").hidden = !options.fields.length;
  $("how").replaceChildren(
    ...(typed ? [make("option", { value: FIELDS }, "one record")] : []),
    ...card.reads.map((suffix) => make("option", { value: suffix }, `text, as in a .${suffix} file`)),
  );
  if (!typed) $("how").value = card.reads.includes("txt") ? "txt" : card.reads[0].replace("jsonl", "csv");
  $("pasted").value = $("files").value = "";
  changed();
  result.clear();
  result.pickUp(card);
}

function given() {
  const files = [...$("files").files], how = $("how").value;
  const record = !files.length && how === FIELDS ? fields.values() : undefined;
  if (!files.length && !record) files.push(new File([$("pasted").value], `pasted.${how}`));
  return { card, record, files, options: options.values() };
}

function changed() {
  $("fields").hidden = $("how").value !== FIELDS;
  $("pasted").hidden = $("how").value === FIELDS;
  if ($("code").open) $("forms").replaceChildren(...forms(given()));
}

function take(files) {
  const chosen = new DataTransfer();
  for (const file of files) chosen.items.add(file);
  $("files").files = chosen.files;
  changed();
}

async function loadExample() {
  if (card.example_files.length) {
    fields.fill({});
    $("pasted").value = "";
  } else if (isFlat(card.example)) {
    $("how").value = FIELDS;
    fields.fill(card.example);
  } else {
    $("how").value = "jsonl";
    $("pasted").value = JSON.stringify(card.example);
  }
  const fetched = async (path) =>
    new File([await (await call(`console/examples/${path}`)).blob()], path.split("/").pop());
  take(await Promise.all(card.example_files.map(fetched)));
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  useKey($("key").value);
  start();
};
$("model").onchange = () => (location.hash = $("model").value);
window.onhashchange = () => cards.length && choose();
$("call").oninput = ({ target }) => {
  if (target.closest("#fields, #pasted")) $("files").value = ""; // the latest input is the one meant
  changed();
};
$("code").ontoggle = changed;
$("call").onsubmit = (event) => {
  event.preventDefault();
  result.run(given());
};
$("example").onclick = loadExample;
$("cancel").onclick = () => result.cancel(card);
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files);
  });
}
start();
