// The gateway's API, and the token that it asks for.

import { state, update } from "./store.js";

const SILENCE_MS = 40_000; // The gateway pings an idle event stream every 15 s.

let offered = null; // A token that the gateway has not accepted yet, and so is not stored.

const token = () => offered ?? localStorage.getItem("token") ?? "";

export function offerToken(text) {
  const typed = text.trim();
  // `fetch` refuses any other header, and its error looks like that of a gateway that is down.
  if (/^[ -~]+$/.test(typed)) offered = typed;
  else update({ locked: "A token has only Latin letters, digits and punctuation. Check the keyboard's layout." });
}

export function forgetToken() {
  localStorage.removeItem("token");
  location.reload();
}

/** `passing` says that the same request may succeed later. */
class GatewayError extends Error {
  constructor({ code, message }, passing) {
    super(message);
    Object.assign(this, { code, passing });
  }
}

function address(path, query = {}) {
  const url = new URL(`api/${path}`, document.baseURI);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => ![undefined, ""].includes(value)));
  return url;
}

export const pathOf = (vocab, rest = "") => `vocabularies/${encodeURIComponent(vocab)}${rest}`;

function noAnswer() {
  throw new GatewayError({ message: "the gateway does not answer: check that sayagain is running" }, true);
}

/** Resolves to the response, or rejects with the gateway's own sentence. */
export async function call(method, path, { query, body, timeoutMs, signal } = {}) {
  const sent = token();
  const response = await fetch(address(path, query), {
    method,
    body,
    headers: { Authorization: `Bearer ${sent}` },
    signal: timeoutMs ? AbortSignal.timeout(timeoutMs) : signal,
  }).catch(noAnswer);
  const refused = response.status === 401;
  if (sent === token()) {
    if (!refused && offered) localStorage.setItem("token", offered);
    if (refused) update({ locked: offered ? "That token was refused." : (state.locked ?? "") });
    offered = null;
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(noAnswer);
  throw new GatewayError(error, refused || response.status >= 500);
}

export const json = async (...request) => (await call(...request)).json().catch(noAnswer);

/** Server-sent events, as { id, data }. EventSource cannot send a token, so they are read from a fetch. */
export async function* events(path, query, signal) {
  const { body } = await call("GET", path, { query, signal });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const field = (name) => block.split("\n").find((line) => line.startsWith(name))?.slice(name.length);
      yield { id: field("id: "), data: JSON.parse(field("data: ") ?? "null") };
    }
  }
}

/** A browser cannot set a WebSocket's headers, so the token goes as a subprotocol. */
export function socket(path, query) {
  const url = address(path, query);
  url.protocol = url.protocol.replace("http", "ws");
  const hex = [...token()].map((letter) => letter.charCodeAt(0).toString(16)).join("");
  return new WebSocket(url, ["sayagain", `bearer.${hex}`]);
}
