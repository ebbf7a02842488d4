// A result's figures, one at a time: charts by Plotly, pictures and text.
import { button, fill, make } from "./page.js";
import { prose } from "./prose.js";

const COLOURS = ["#2f86c9", "#e0701a", "#12a37f", "#cc79a7", "#d9a400", "#56b4e9"];
const MOST_TABS = 5;
const TAB_CHARACTERS = 64; // in all; more figures, or longer titles, get a list
const dark = matchMedia("(prefers-color-scheme: dark)");
const isTouch = matchMedia("(pointer: coarse)").matches;
let library;

// `address` gives Plotly's, and is asked only when the first chart is drawn.
function loadPlotly(address) {
  const load = (src) =>
    new Promise((onload, onerror) =>
      document.head.append(make("script", { src, onload, onerror })),
    );
  library ??= address().then(load);
  return library.catch((error) => {
    library = undefined;
    throw error;
  });
}

// Plotly reads tags in its strings, and these may be a user's.
const asText = (key, value) =>
  typeof value !== "string" || key === "hovertemplate"
    ? value
    : value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("\n", "<br>");
const escaped = (part) => JSON.parse(JSON.stringify(part, asText));

function themed(layout, holder) {
  const [ink, grid] = dark.matches ? ["#c9cfd8", "#343b46"] : ["#3d4552", "#e3e6eb"];
  const axis = (own) => ({
    gridcolor: grid,
    zerolinecolor: ink,
    automargin: true,
    ticklabelstandoff: 4,
    ...own,
  });
  return {
    margin: { t: layout.showlegend ? 36 : 16, r: 16, b: 44, l: 16 },
    font: { family: getComputedStyle(holder).fontFamily, size: 13, color: ink },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    paper_bgcolor: "#0000",
    plot_bgcolor: "#0000",
    colorway: COLOURS,
    dragmode: isTouch ? false : "zoom", // a finger scrolls the page, until the chart is zoomed
    ...layout,
    height: undefined, // it is the holder's, which outlasts a change of the window's size
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
  };
}

function chart(figure, address) {
  const isSquare = figure.layout.yaxis?.scaleanchor;
  const plot = make(isSquare ? "div.chart.square" : "div.chart", {
    role: "group",
    ariaLabel: `Chart: ${figure.title}`,
  });
  if (!isSquare) plot.style.height = `${figure.layout.height ?? 320}px`;

  async function draw() {
    try {
      await loadPlotly(address);
    } catch {
      return fill(
        plot,
        make("p.hint", {}, "The chart could not be loaded. "),
        button("Try again", draw),
      );
    }
    if (!plot.isConnected) return;
    if (!plot.layout) fill(plot);
    const config = {
      displayModeBar: false,
      responsive: true,
      showTips: false,
      doubleClick: "reset",
    };
    await Plotly.newPlot(
      plot,
      escaped(figure.traces),
      themed(escaped(figure.layout), plot),
      config,
    );
    dark.addEventListener("change", draw, { once: true });
  }

  function zoom(factor) {
    if (!plot.layout) return;
    const changes = { dragmode: "pan" };
    for (const name of ["xaxis", "yaxis"].filter((axis) => !plot.layout[axis].fixedrange)) {
      const [from, to] = plot.layout[name].range;
      const [middle, half] = [(from + to) / 2, ((to - from) / 2) * factor];
      changes[`${name}.range`] = [middle - half, middle + half];
    }
    Plotly.relayout(plot, changes);
  }

  draw();
  return { element: plot, zoom, reset: draw };
}

function picture({ image, title }) {
  const img = make("img", { src: image, alt: `Picture: ${title}` });
  let width = 100;
  const zoom = (factor) =>
    (img.style.width = `${(width = Math.min(Math.max(width / factor, 100), 1600))}%`);
  const element = make(
    "div.scroller.picture",
    { tabIndex: 0, role: "group", ariaLabel: title },
    img,
  );
  return { element, zoom, reset: () => zoom(Infinity) };
}

export function figures(all, address) {
  const stage = make("div");
  const tools = make("div.buttons.zoom");
  const tabs = all.map((figure, index) => button(figure.title, () => show(index)));
  const list = make(
    "select",
    { ariaLabel: "Figure" },
    all.map((figure) => new Option(figure.title)),
  );
  list.onchange = () => show(list.selectedIndex);

  function show(index) {
    const figure = all[index];
    const drawn = figure.traces.length ? chart(figure, address) : figure.image && picture(figure);
    const tool = (sign, ariaLabel, act) =>
      Object.assign(button(sign, act), { ariaLabel, title: ariaLabel });
    for (const old of stage.querySelectorAll(".js-plotly-plot")) Plotly.purge(old);
    tabs.forEach((tab, number) => (tab.ariaPressed = number === index));
    list.selectedIndex = index;
    fill(
      tools,
      drawn && [
        tool("+", "Zoom in", () => drawn.zoom(0.5)),
        tool("\u2212", "Zoom out", () => drawn.zoom(2)),
        tool("Reset", "Reset the zoom", drawn.reset),
      ],
    );
    fill(
      stage,
      drawn?.element,
      figure.caption && make("p.hint", {}, figure.caption),
      figure.html && prose(figure.html),
    );
  }

  show(
    Math.max(
      0,
      all.findIndex((figure) => figure.chosen),
    ),
  );
  const titles = all.map((figure) => figure.title);
  const areShort = all.length <= MOST_TABS && titles.join("").length <= TAB_CHARACTERS;
  const title = all[0].title !== "record-1" && make("h3", {}, all[0].title); // what a typed record is called
  const chooser = all.length === 1 ? title : areShort ? make("div.buttons.tabs", {}, tabs) : list;
  return make(
    "section.figure",
    { ariaLabel: "Figure" },
    make("div.bar", {}, chooser, tools),
    stage,
  );
}
