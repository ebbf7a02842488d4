// Calls to the gateway. The key lasts as long as the tab, so two tabs may have two keys.

// An answer of the server's, or with the code "lost" the lack of one.
export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

// It has the events "unauthorized", and "waiting", whose detail is why, or empty once that is over.
export const server = new EventTarget();

export const hasKey = () => Boolean(sessionStorage.getItem("key"));
export const useKey = (key) => sessionStorage.setItem("key", key);
export const modelPath = (model, action) => `v1/models/${encodeURIComponent(model)}/${action}`;
export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;
export const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));

const PASSING = ["lost", "unavailable", "overloaded"];
export const lost = () => new Refusal({ code: "lost", message: "the server cannot be reached" });
const waiting = (detail) => server.dispatchEvent(new CustomEvent("waiting", { detail }));

// A header holds bytes, so a key goes as its UTF-8.
export function authorization() {
  const bytes = new TextEncoder().encode(sessionStorage.getItem("key") ?? "");
  return bytes.length ? { Authorization: `Bearer ${String.fromCharCode(...bytes)}` } : {};
}

export function refusal(status, body) {
  if (status === 401) server.dispatchEvent(new Event("unauthorized"));
  const ofProxy = {
    code: status > 501 ? "lost" : "internal",
    message: `the server answered ${status}`,
  };
  return new Refusal(body?.error ?? ofProxy);
}

// It gives the answer's headers, and its body read as "json" or as "blob".
export async function call(path, request = {}, reading = "json") {
  let response;
  try {
    response = await fetch(path, { headers: authorization(), cache: "no-store", ...request });
    if (response.ok) return { headers: response.headers, body: await response[reading]() };
  } catch {
    request.signal?.throwIfAborted();
    throw lost();
  }
  throw refusal(response.status, await response.json().catch(() => null));
}

// For what is safe to repeat: it outlasts a lost connection, a busy server and a restart.
export async function insist(attempt, signal) {
  let hasWaited = false;
  try {
    for (let pause = 0.5; ; pause = Math.min(2 * pause, 4)) {
      signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        if (!PASSING.includes(error.code)) throw error;
        hasWaited = true;
        waiting(error.message);
        await sleep(pause);
      }
    }
  } finally {
    if (hasWaited) waiting("");
  }
}

export async function get(path, signal, reading) {
  const { body } = await insist(() => call(path, { signal }, reading), signal);
  signal?.throwIfAborted();
  return body;
}

export const cancelJob = (id) => call(`${jobPath(id)}?keep=true`, { method: "DELETE" });
export const deleteJob = (id) => call(`${jobPath(id)}?purge=true`, { method: "DELETE" });
