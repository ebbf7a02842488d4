// Calls to the gateway. The key lasts as long as the tab.
import { sleep } from "./page.js";

export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export const hasKey = () => Boolean(sessionStorage.getItem("key"));
export const useKey = (key) => sessionStorage.setItem("key", key.trim());
export const modelPath = (model, action) => `v1/models/${encodeURIComponent(model)}/${action}`;

export async function call(path, { headers = {}, ...request } = {}) {
  if (hasKey()) headers.authorization = `Bearer ${sessionStorage.getItem("key")}`;
  const response = await fetch(path, { headers, ...request });
  if (response.ok) return response;
  const fallback = { code: "unavailable", message: `the server answered ${response.status}` };
  throw new Refusal((await response.json().catch(() => ({}))).error ?? fallback);
}

// For what is safe to repeat: it outlasts a lost connection, a busy server and a restart.
export async function insist(attempt, signal, waiting) {
  for (let pause = 0.5; ; pause = Math.min(2 * pause, 5)) {
    try {
      return await attempt();
    } catch (error) {
      const passing = ["unavailable", "overloaded"].includes(error.code) || error instanceof TypeError;
      if (!passing || signal.aborted) throw error;
      waiting(error instanceof Refusal ? error.message : "the connection is lost");
      await sleep(pause);
    }
  }
}

export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
