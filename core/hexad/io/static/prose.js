// A task's own HTML, rebuilt from its plain elements alone, so that it can neither run nor load anything.
import { make } from "./page.js";

const PLAIN = new Set(
  `a b blockquote br code dd del details div dl dt em hr i ins li mark ol p pre small span strong
   summary table tbody td th thead tr ul`.split(/\s+/),
);
const HEADINGS = { h1: "h3", h2: "h4", h3: "h5" };
const UNSEEN = new Set(["script", "style", "title"]);

export function prose(html) {
  const targets = new Map();

  // The address belongs to the console, so a link within the text is followed here.
  function follow(event, id) {
    event.preventDefault();
    const target = targets.get(id);
    for (const element of targets.values()) element.classList.toggle("target", element === target);
    target?.closest("details")?.setAttribute("open", "");
    target?.scrollIntoView({ block: "center" });
  }

  function rebuilt(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.nodeType !== Node.ELEMENT_NODE || UNSEEN.has(node.localName)) return null;
    const name = HEADINGS[node.localName] ?? (PLAIN.has(node.localName) ? node.localName : "span");
    const element = make(
      name,
      { className: node.getAttribute("class") ?? "" },
      [...node.childNodes].map(rebuilt),
    );
    const href = node.getAttribute("href");
    if (href?.startsWith("#"))
      Object.assign(element, { href, onclick: (event) => follow(event, href.slice(1)) });
    if (node.hasAttribute("open")) element.open = true;
    if (node.id) targets.set(node.id, element);
    return element;
  }

  const parsed = new DOMParser().parseFromString(html, "text/html").body;
  return make("div.prose", {}, [...parsed.childNodes].map(rebuilt));
}
