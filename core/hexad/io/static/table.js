// A table that is sorted, filtered and paged in the browser.
import { button, count, fill, make, shown } from "./page.js";

const PAGE_SIZES = [10, 50, 200];
const FEW = 5; // rows, which need no filter
const [SHORT, MEDIUM] = [24, 60]; // characters: a short cell never wraps, and a long one gets room
const inOrder = new Intl.Collator("en", { numeric: true }).compare;
const isEmpty = (cell) => cell === null || cell === "";

function sorted(rows, column, descending) {
  const compare = (a, b) =>
    typeof a === "number" && typeof b === "number" ? a - b : inOrder(a, b);
  return rows.toSorted(
    ({ [column]: a }, { [column]: b }) =>
      isEmpty(a) - isEmpty(b) || (descending ? compare(b, a) : compare(a, b)),
  );
}

// Every word must be in the row. A number may be typed with its commas or without.
function filtered(rows, query) {
  const plain = (text) => text.toLowerCase().replace(/(?<=\d),(?=\d{3})/g, "");
  const words = plain(query).split(/\s+/).filter(Boolean);
  const has = (text) => words.every((word) => text.includes(word));
  const cellText = (cell) => (typeof cell === "boolean" ? shown(cell) : cell);
  return words.length ? rows.filter((row) => has(plain(row.map(cellText).join("\n")))) : rows;
}

// How a column is set: its `kind`, and the `decimals` that its numbers share.
function styleOf(rows, column) {
  const cells = rows
    .map((row) => row[column])
    .filter((cell) => !isEmpty(cell))
    .slice(0, 500);
  if (cells.some((cell) => typeof cell !== "number")) {
    const longest = Math.max(...cells.map((cell) => String(cell).length));
    return { kind: longest <= SHORT ? "short" : longest <= MEDIUM ? "medium" : "long" };
  }
  const lengths = cells.map((cell) => String(Number(cell.toFixed(3))).split(".")[1]?.length ?? 0);
  return { kind: "number", decimals: Math.max(0, ...lengths) };
}

export function table({ title, caption, columns, rows, total, by }) {
  const heading = make("h3", {}, title);
  if (!rows.length)
    return make("section.table", {}, heading, make("p.hint", {}, "There are none."));
  const styles = columns.map((_, column) => styleOf(rows, column));
  const kinds = styles.map(({ kind }) => kind);
  let [order, descending, page, matching] = [columns.indexOf(by), true, 0, rows];

  const body = make("tbody");
  const place = make("span.hint", { role: "status" });
  const filter = make("input", {
    type: "search",
    placeholder: "Filter",
    ariaLabel: `Filter ${title}`,
  });
  const size = make(
    "select",
    { ariaLabel: "Rows on a page" },
    PAGE_SIZES.map((n) => new Option(`${n} rows`, n)),
  );
  const previous = button("Previous", () => turnTo(page - 1));
  const next = button("Next", () => turnTo(page + 1));
  const heads = columns.map((name, column) =>
    make(
      `th.${kinds[column]}`,
      { scope: "col" },
      button(name, () => sortBy(column)),
    ),
  );

  function turnTo(number) {
    page = number;
    const start = page * size.value;
    const end = Math.min(start + Number(size.value), matching.length);
    const cell = (value, column) => {
      const element = make(`td.${kinds[column]}`, {}, shown(value, styles[column].decimals));
      element.dataset.title = columns[column]; // a phone shows it beside the value
      return element;
    };
    fill(
      body,
      matching.slice(start, end).map((row) => make("tr", {}, row.map(cell))),
    );
    const part = end - start < matching.length ? `${shown(start + 1)} to ${shown(end)} of ` : "";
    fill(place, end ? part + count(matching.length, "row") : "No row matches.");
    previous.disabled = !page;
    next.disabled = end === matching.length;
  }

  function arrange() {
    heads.forEach(
      (head, column) =>
        (head.ariaSort = column !== order ? null : descending ? "descending" : "ascending"),
    );
    matching = filtered(rows, filter.value);
    if (order >= 0) matching = sorted(matching, order, descending);
    turnTo(0);
  }

  function sortBy(column) {
    descending = column === order ? !descending : kinds[column] === "number";
    order = column;
    arrange();
  }

  filter.oninput = size.onchange = arrange;
  arrange();
  const kept = `${by ? `highest by ${by}` : "first"} ${shown(rows.length)} of ${count(total, "row")}`;
  const cut = total > rows.length && `This table holds the ${kept}. The CSV has them all.`;
  const isWide = columns.length > 5 || kinds.includes("long") || kinds.includes("medium");
  return make(
    "section.table",
    {},
    make("div.bar", {}, heading, rows.length > FEW && filter),
    (caption || cut) && make("p.hint", {}, [caption, cut].filter(Boolean).join(" ")),
    make(
      "div.scroller",
      { tabIndex: 0, role: "group", ariaLabel: title },
      make(isWide ? "table.wide" : "table", {}, make("thead", {}, make("tr", {}, heads)), body),
    ),
    make(
      "div.bar",
      {},
      place,
      rows.length > PAGE_SIZES[0] && make("div.buttons", {}, size, previous, next),
    ),
  );
}
