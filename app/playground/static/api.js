// Talks to the gateway. Addresses are relative, so the page also works under a proxy's prefix.

const KEY = "sherlock-api-key";

export const apiKey = {
  get: () => sessionStorage.getItem(KEY) ?? "",
  set: (key) => sessionStorage.setItem(KEY, key.trim()),
};

export class KeyRefused extends Error {}
/** The request itself is at fault, so sending it again will not help. */
export class Refused extends Error {}

export async function getJson(path) {
  return (await send(path)).json();
}

export async function sendJson(path, value) {
  return (await send(path, { method: "POST", body: JSON.stringify(value) })).json();
}

export async function fetchFile(path) {
  return (await send(path)).blob();
}

/** Yields `[type, data]` for each event up to the result. A stream without one is an error. */
export async function* streamRun(mode, fields, signal) {
  const body = JSON.stringify({ ...fields, stream: true });
  const response = await send(`v1/sherlock/${mode}`, { method: "POST", body, signal });
  for await (const [type, data] of serverEvents(response.body)) {
    if (type === "error") throw new Error(data.error.message);
    yield [type, data];
    if (type === "result") return;
  }
  throw new Error("The connection was lost before the answer was complete.");
}

async function send(path, init = {}) {
  const headers = { "Content-Type": "application/json" };
  if (apiKey.get()) headers.Authorization = `Bearer ${apiKey.get()}`;
  const response = await fetch(path, { ...init, headers }).catch(() => {
    throw new Error("The server could not be reached. Check that it is still running.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    throw new KeyRefused(apiKey.get() ? "The API key was refused." : "This server needs an API key.");
  }
  const reply = await response.json().catch(() => null);
  const Kind = [400, 413].includes(response.status) ? Refused : Error;
  const message = reply?.error?.message ?? `The server answered with status ${response.status}.`;
  throw Object.assign(new Kind(message), { param: reply?.error?.param });
}

async function* serverEvents(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  while (true) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const messages = (pending + value).split(/\r?\n\r?\n/);
    pending = messages.pop();
    for (const message of messages) {
      const lines = message.split(/\r?\n/);
      const field = (name) => lines.find((line) => line.startsWith(name))?.slice(name.length);
      if (field("event:")) yield [field("event:").trim(), JSON.parse(field("data:"))];
    }
  }
}
