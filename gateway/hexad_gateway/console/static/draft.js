// What a model's form holds: how its input is given, its text, its files and its options.
// The tab keeps one for each model, and all but the files outlast a reload.
import { get, jobPath } from "./gateway.js";

export const FIELDS = ""; // the format that stands for the input's own fields
const PASTED = "pasted.";
const MOST_KEPT = 2_000_000; // characters in all; a browser stores only a few megabytes
const drafts = new Map();

const isFlat = (record) =>
  Boolean(record) && Object.values(record).every((x) => typeof x !== "object");
export const hasExample = (card) => Boolean(card.example || card.example_files.length);
export const isPasted = (names) => names.length === 1 && names[0].startsWith(PASTED);
export const formats = (card) =>
  card.pastes.filter(([format]) => format !== FIELDS || isFlat(card.example));

function blank(card) {
  const format = formats(card)[0]?.[0];
  const isTyped = format === FIELDS || (format !== undefined && !card.example_files.length);
  return { way: isTyped ? "text" : "files", format, text: "", fields: {}, files: [], options: {} };
}

export function recall(card) {
  return (
    drafts.get(card.model) ?? {
      ...blank(card),
      ...JSON.parse(sessionStorage.getItem(`draft ${card.model}`)),
    }
  );
}

export function remember(card, draft) {
  drafts.set(card.model, draft);
  const stored = JSON.stringify({ ...draft, files: [] });
  sessionStorage.removeItem(`draft ${card.model}`);
  const room = MOST_KEPT - Object.values(sessionStorage).join("").length;
  if (stored.length < room) sessionStorage.setItem(`draft ${card.model}`, stored);
}

// What is both a field and an option has one control, among the options, which holds for files too.
function ofRecords(card, records, options) {
  const draft = { ...blank(card), way: "text", options: { ...options } };
  const canType = formats(card).some(([format]) => format === FIELDS);
  if (records.length > 1 || !canType || !isFlat(records[0])) {
    return {
      ...draft,
      format: "jsonl",
      text: records.map((record) => JSON.stringify(record)).join("\n"),
    };
  }
  for (const [name, value] of Object.entries(records[0])) {
    draft[name in card.options.properties ? "options" : "fields"][name] = value;
  }
  return { ...draft, format: FIELDS };
}

export async function ofExample(card, signal) {
  const draft = { ...blank(card), options: { ...card.example_options } };
  if (card.example_text) return { ...draft, way: "text", text: card.example_text };
  if (!card.example_files.length) return ofRecords(card, [card.example], card.example_options);
  const fetched = async (path) => {
    const blob = await get(`console/examples/${path}`, signal, "blob");
    return Object.assign(new File([blob], path.split("/").pop()), { example: path });
  };
  return { ...draft, way: "files", files: await Promise.all(card.example_files.map(fetched)) };
}

export async function ofRun(card, job, signal) {
  const input = (number, reading) => get(`${jobPath(job.id)}/inputs/${number}`, signal, reading);
  if (!job.files.length) return ofRecords(card, await input(0), job.options);
  const draft = { ...blank(card), way: "files", options: { ...job.options } };
  for (const [number, name] of job.files.entries())
    draft.files.push(new File([await input(number, "blob")], name));
  if (!isPasted(job.files)) return draft;
  const text = await draft.files[0].text();
  return { ...draft, way: "text", format: job.files[0].slice(PASTED.length), text, files: [] };
}

// The draft's files, of which pasted text is one; none if its fields are typed.
export function filesOf({ way, format, text, files }) {
  if (way === "files") return files;
  return format === FIELDS
    ? []
    : [Object.assign(new File([text], PASTED + format), { pasted: text })];
}
