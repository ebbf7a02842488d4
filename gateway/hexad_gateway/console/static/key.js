// The form that takes an API key.
import { authorization, useKey } from "./gateway.js";
import { fill, make } from "./view/page.js";

const REFUSED = "This server does not know that key.";

async function faultOf(key) {
  if (!key || /[\s\p{C}]/u.test(key))
    return "A key has no spaces or hidden characters. Copy it again.";
  const former = sessionStorage.getItem("key") ?? "";
  useKey(key);
  const response = await fetch("v1/jobs?limit=1", { headers: authorization() }).catch(() => null);
  if (response && response.status !== 401) return "";
  useKey(former);
  return response ? REFUSED : "The server cannot be reached. Try again in a moment.";
}

export function keyPage(wasRefused, then) {
  const input = make("input", { id: "key", type: "password", autocomplete: "off" });
  const fault = make(
    "p.fault",
    { role: "alert" },
    wasRefused && "This server no longer knows this tab's key.",
  );

  async function onsubmit(event) {
    event.preventDefault();
    const why = await faultOf(input.value.trim());
    fill(fault, why);
    input.ariaInvalid = Boolean(why);
    if (why) input.select();
    else then();
  }

  return make(
    "form.card.narrow",
    { onsubmit },
    make("h1", {}, "Enter your API key"),
    make(
      "p.hint",
      {},
      "Whoever runs this server gives out its keys. Each key has its own runs, and only this tab keeps it.",
    ),
    make("div.field", {}, make("label", { htmlFor: "key" }, "API key"), input, fault),
    make("div.buttons", {}, make("button.chief", {}, "Use this key")),
  );
}
