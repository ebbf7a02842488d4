// A result as hexad.view gathered it: its notes and failures first, then its figure, then its tables.
import { figures } from "./figure.js";
import { count, make, shown } from "./page.js";
import { table } from "./table.js";

const UNFOLDED = 5; // messages
const asSentence = (text) =>
  text.replace(/^[a-z]+(?=[ ,:])/, (word) => word[0].toUpperCase() + word.slice(1));

export function messages(kind, title, lines, unlisted = 0) {
  const list = (some) =>
    make(
      "ul",
      {},
      some.map((line) => make("li", {}, line)),
    );
  const rest = lines.slice(UNFOLDED);
  return make(
    `section.messages.${kind}`,
    {},
    make("h3", {}, title),
    list(lines.slice(0, UNFOLDED)),
    rest.length > 0 && make("details", {}, make("summary", {}, `${rest.length} more`), list(rest)),
    unlisted > 0 && make("p", {}, `${shown(unlisted)} more are only in the JSON Lines.`),
  );
}

function note({ text, records, count: many }, reword) {
  const others = many > records.length ? ` and ${shown(many - records.length)} more` : "";
  return [
    asSentence(reword(text)),
    records.length > 0 && make("small", {}, ` (${records.join(", ")}${others})`),
  ];
}

// `plotly` gives the address of that library. The console also has `downloads` to show, and can
// `reword` a message.
export function view(result, plotly, { reword = (text) => text, downloads } = {}) {
  const { records, failed, failures, notes, facts, undrawn } = result;
  const share =
    failed < records ? `${shown(failed)} of ${count(records, "record")} failed` : "Why it failed";
  const fact = ([title, value]) =>
    make("div", {}, make("dt", {}, title), make("dd", {}, shown(value)));
  return make(
    "div.view",
    {},
    failed > 0 && messages("failures", share, failures.map(reword), failed - failures.length),
    notes.length > 0 &&
      messages(
        "notes",
        "Notes",
        notes.map((x) => note(x, reword)),
        result.unlisted_notes,
      ),
    downloads,
    !records && make("p.hint", {}, "The input has a header, but no records."),
    facts.length > 0 && make("dl.facts", {}, facts.map(fact)),
    result.figures.length > 0 && figures(result.figures, plotly),
    undrawn > 0 &&
      make(
        "p.hint",
        {},
        `Only the first ${count(records - failed - undrawn, "record")} are drawn.`,
      ),
    result.tables.map(table),
  );
}
