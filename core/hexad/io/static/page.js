// The one way that anything is put on a page: a string is always text, never markup.
// `tag` may carry classes, as in "p.hint". A child that is false, null or undefined is left out.
export function make(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), properties);
  if (classes.length) element.classList.add(...classes);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const button = (label, onclick, kind = "") =>
  make(`button${kind && "."}${kind}`, { type: "button", onclick }, label);

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// A value as a table or a fact shows it, with at least so many decimals.
export function shown(value, decimals = 0) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return value ?? "";
  if (value && Math.abs(value) < 0.001) return value.toExponential(1);
  return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: 3 });
}
