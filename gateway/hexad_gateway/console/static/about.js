// A model's scores, training data and size.
import { make, shown } from "./view/page.js";

// So large a download is never started by an example's link.
export const isHuge = (card) => card.download_gb > 2;

export const downloadNote = (card, subject = "Its first run") =>
  card.download_gb > 0 &&
  make("p.hint.weight", {}, `${subject} downloads ${card.download_gb} GB to the server, once.`);

export function scores(card) {
  const row = (tag, ...cells) =>
    make(
      "tr",
      {},
      cells.map((cell) => make(tag, {}, shown(cell))),
    );
  const rows = Object.entries(card.metrics).map(([name, x]) =>
    row("td", name.replaceAll("_", " "), x, card.baseline[name]),
  );
  return [
    make("p.hint", {}, `${card.model}@${card.version}. Tested on: ${card.split}`),
    ...(card.notes ?? []).map((note) => make("p.hint", {}, note)),
    make("table", {}, row("th", "Score", "Model", "Baseline"), rows),
    make("p.hint", {}, `The baseline: ${card.baseline_method}`),
    ...card.data.map(({ name, licence }) =>
      make("p.hint", {}, `Trained on ${name} (licence: ${licence})`),
    ),
  ];
}
