// The console knows a model only by its card, so a new task needs no change here. Its addresses are
// #/ (the tasks), #MODEL, #MODEL/RUN, #/runs, #/key and #/api.
import { get, hasKey, server, sleep } from "./gateway.js";
import { homePage, untrained } from "./home.js";
import { keyPage } from "./key.js";
import { runsPage } from "./runs.js";
import { TaskPage } from "./task.js";
import { fill, make } from "./view/page.js";

const main = document.querySelector("main");
const link = (href, text) => make("a", { href }, text);
let visit = new AbortController(); // of the page that is shown
let task = null; // that page, if it is a task's

function leave() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

function show(title, ...children) {
  document.title = `${title} \u00b7 Hexad`;
  document.getElementById("change-key").hidden = !hasKey();
  for (const each of document.querySelectorAll("nav a")) {
    each.ariaCurrent = each.hash && each.hash === (location.hash || "#/") ? "page" : null;
  }
  fill(main, ...children);
  scrollTo(0, 0);
  (main.querySelector("#key") ?? Object.assign(main.querySelector("h1"), { tabIndex: -1 })).focus();
}

function notice(title, ...children) {
  const back = make("p", {}, link("#/", "See all the tasks"));
  show(title, make("div.card.narrow", {}, make("h1", {}, title), children, back));
}

function askForKey(wasRefused, then) {
  leave();
  task = null;
  show("API key", keyPage(wasRefused, then));
}

const silent = (services) => services.filter(({ error }) => error).map(({ service }) => service);

// A page that lacks a service, which may still be starting, is opened anew when that changes.
async function reopenOnChange(services, signal) {
  const down = silent(services).join();
  if (!down) return;
  do await sleep(3);
  while (silent((await get("v1/services", signal)).data).join() === down);
  route();
}

async function open(name, id, signal) {
  const list = async (path) => (await get(path, signal)).data;
  const [services, cards] = await Promise.all([list("v1/services"), list("v1/models")]);
  if (!name && id === "api") return location.replace("console/api.html");
  if (!name && id === "runs") return show("Runs", runsPage(signal));
  if (!name) {
    show("Tasks", homePage(services, cards));
    return reopenOnChange(services, signal);
  }
  const card = cards.find(({ model }) => model === name);
  const known = services.flatMap(({ tasks }) => tasks).find((each) => each.task === name);
  const down = silent(services);
  if (card || (id && id !== "example")) {
    task = new TaskPage(name, card, services, signal); // a run outlives its model
    show(name, task.element);
    task.open(id);
  } else if (known?.error) {
    notice(name, make("p", {}, known.description), untrained(known));
  } else {
    const doubt = down.length
      ? ` It may belong to a service that is not answering: ${down.join(", ")}.`
      : "";
    notice(
      "No such model",
      make("p", {}, `This server has no model named \u201c${name}\u201d.${doubt}`),
    );
    await reopenOnChange(services, signal);
  }
}

async function route() {
  const [name, id] = location.hash.slice(1).split("/");
  if (task?.card && task.name === name) return task.open(id);
  if (!name && id === "key") return askForKey(false, () => location.replace("#/runs"));
  const signal = leave();
  task = null;
  try {
    await open(name, id, signal);
  } catch (error) {
    if (!signal.aborted) notice("The console cannot start", make("p", {}, error.message));
  }
}

server.addEventListener("unauthorized", () => {
  if (!document.getElementById("key")) askForKey(hasKey(), route);
});
server.addEventListener("waiting", ({ detail }) => {
  const banner = document.getElementById("connection");
  fill(
    banner,
    detail && `Waiting, since ${detail}. Nothing is lost, and this page keeps trying.`,
  ).hidden = !detail;
});
// Wherever a file is dropped, the browser must not leave the console to open it.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") task?.form?.drop(event.dataTransfer);
  });
}
addEventListener("hashchange", route);
route();
