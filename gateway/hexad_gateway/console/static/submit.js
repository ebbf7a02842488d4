// Send a form's input as a job, exactly once, however often the connection is lost on the way.
import {
  Refusal,
  authorization,
  call,
  cancelJob,
  insist,
  lost,
  modelPath,
  refusal,
} from "./gateway.js";

const MOST_BREAKS = 3; // of an upload, by a server that otherwise answers
const BROKEN_OFF = "The server keeps breaking off the upload. It may be over its limit on size.";

function bodyOf({ record, files, options }) {
  if (record)
    return new Blob([JSON.stringify({ inputs: [record], options })], { type: "application/json" });
  const body = new FormData();
  body.append("options", JSON.stringify(options));
  for (const file of files) body.append("files", file);
  return body;
}

// A POST that tells how much of it has gone, which fetch cannot. `signal` ends it only while some is
// known to be left: otherwise the server may have the job, and only its answer says which.
function upload(path, body, headers, signal, moved) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    let left = 0;
    const abort = () => signal.aborted && left > 0 && request.abort();
    signal.throwIfAborted();
    request.open("POST", path);
    for (const header of Object.entries({ ...authorization(), ...headers }))
      request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => {
      left = total - loaded;
      moved(loaded, total);
      abort();
    };
    request.onload = () =>
      request.status < 300
        ? resolve(request.response)
        : reject(refusal(request.status, request.response));
    request.onerror = () => reject(lost());
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", abort);
    request.send(body);
  });
}

// It gives the job, which is cancelled if `signal` came too late to stop the upload.
// `check` throws if the files can no longer be read.
export async function submit(model, given, { signal, moved, check }) {
  const path = `${modelPath(model, "jobs")}?format=view&interactive=true`;
  const headers = { "idempotency-key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const warn = (event) => event.preventDefault();
  let breaks = 0;

  // A browser reports an unreadable file, and a refusal in mid-upload, as it does a lost server.
  async function explain(error) {
    if (error.code !== "lost") throw error;
    await check();
    await call("v1/jobs?limit=1");
    throw ++breaks < MOST_BREAKS ? error : new Refusal({ code: "too_large", message: BROKEN_OFF });
  }

  addEventListener("beforeunload", warn);
  try {
    const job = await insist(
      () => upload(path, bodyOf(given), headers, signal, moved).catch(explain),
      signal,
    );
    if (signal.aborted) await insist(() => cancelJob(job.id));
    return job;
  } finally {
    removeEventListener("beforeunload", warn);
  }
}
