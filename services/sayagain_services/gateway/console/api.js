// The gateway's API, with the token if it asks for one.

import { ask } from "./dom.js";

let token = sessionStorage.getItem("token") ?? "";
let asking = null;

function address(path, query) {
  const url = new URL(`api/${path}`, document.baseURI);
  url.search = new URLSearchParams(query);
  return url;
}

export const vocabularyPath = (vocab, rest = "") => `vocabularies/${encodeURIComponent(vocab)}${rest}`;

/** Resolves to the response, or rejects with the gateway's own sentence. */
export async function call(method, path, { query = {}, ...options } = {}) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(address(path, query), { method, headers, ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The gateway does not answer. Is sayagain running?");
  });
  if (response.status === 401) {
    asking ??= ask(token ? "That token was refused. Try again" : "This gateway needs its token", "password");
    const given = await asking;
    asking = null;
    if (given) {
      sessionStorage.setItem("token", (token = given));
      return call(method, path, { query, ...options });
    }
  }
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

export const json = async (...request) => (await call(...request)).json();

/** Server-sent events. EventSource cannot send a token, so they are read from a fetch. */
export async function* events(path, signal) {
  const reader = (await call("GET", path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

/** A browser cannot set a WebSocket's headers, so the token goes as a subprotocol. */
export function socket(path, query) {
  const url = address(path, query);
  url.protocol = url.protocol.replace("http", "ws");
  const hex = [...token].map((letter) => letter.charCodeAt(0).toString(16)).join("");
  return new WebSocket(url, ["sayagain", `bearer.${hex}`]);
}
