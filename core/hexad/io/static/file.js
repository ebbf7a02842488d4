// The start of a result that is saved as one file, which holds Plotly gzipped.
import { view } from "./view.js";

async function unpackedPlotly() {
  const bytes = Uint8Array.from(atob(document.getElementById("plotly").text), (letter) =>
    letter.charCodeAt(0),
  );
  const script = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const headers = { "content-type": "text/javascript; charset=utf-8" };
  return URL.createObjectURL(await new Response(script, { headers }).blob());
}

document
  .querySelector("main")
  .append(view(JSON.parse(document.getElementById("results").text), unpackedPlotly));
