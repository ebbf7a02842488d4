// The front page: each service with its tasks.
import { downloadNote, isHuge } from "./about.js";
import { copyable } from "./code.js";
import { hasExample } from "./draft.js";
import { make } from "./view/page.js";

// A task with no model: the command that trains one, or else what is wrong.
export function untrained({ task, error }) {
  if (error.code !== "not_found") return make("p.fault", {}, error.message);
  const command = `hexad train ${task} DATA... --name ${task}`;
  return make("div.untrained", {}, copyable("No model ships. Train one on your data:", command));
}

function entry(task, cards) {
  const first = task.models.includes(task.task) ? task.task : task.models[0];
  const others = task.models.filter((model) => model !== first);
  const own = [first, ...others].flatMap((name) => cards.filter(({ model }) => model === name));
  const card = own.find((each) => !isHuge(each)) ?? own[0]; // that runs the example
  const link = (model) => make("a", { href: `#${model}` }, model);
  const example = { href: `#${card?.model}/example`, ariaLabel: `Run the example of ${task.task}` };
  return make(
    "li",
    {},
    make(
      "div.bar",
      {},
      make("h3", {}, first ? make("a", { href: `#${first}` }, task.task) : task.task),
      card && hasExample(card) && make("a.button.small", example, "Run the example"),
    ),
    make("p", {}, task.description),
    card !== own[0] && [
      downloadNote(own[0]),
      downloadNote(card, `The example uses ${card.model}, which`) ||
        make("p.hint", {}, `The example uses ${card.model}.`),
    ],
    card && card === own[0] && downloadNote(card),
    others.length > 0 &&
      make(
        "p.hint",
        {},
        "Also: ",
        others.flatMap((x, n) => [n > 0 && ", ", link(x)]),
      ),
    !first && task.error && untrained(task),
  );
}

export function homePage(services, cards) {
  const domain = ({ title, description, tasks, error }) =>
    make(
      "section.card.domain",
      {},
      make("header", {}, make("h2", {}, title), make("p.hint", {}, description)),
      error && make("p.fault", {}, "Its service is not answering. This page keeps trying."),
      make(
        "ul",
        {},
        tasks
          .toSorted((a, b) => !a.models.length - !b.models.length)
          .map((task) => entry(task, cards)),
      ),
    );
  return [
    make(
      "header.welcome",
      {},
      make("h1", {}, "Published methods for genomes, brain signals and language"),
      make(
        "p",
        {},
        "Choose a task and give it your own file, or see an example first. Every run is kept under Runs.",
      ),
    ),
    make("div.domains", {}, services.map(domain)),
  ];
}
