// Watch: every client's results, and the workers and queues. It asks for nothing while it is out of view.

import { events, json } from "./api.js";
import { $, badge, el, named, note, percent } from "./dom.js";

const POLL_MS = 1500;
const ROWS = 50;

let watching = null;

const number = (content, more = "") => el("td", { class: `number ${more}` }, content);

/** Run `step` again and again until `signal` aborts, riding out a gateway that is away. */
async function repeat(signal, step) {
  while (!signal.aborted) {
    await step().catch((error) => signal.aborted || note("problem", "bad", error.message));
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

function showStatus({ stages, streams, dead_letters }) {
  note("problem", "bad");
  $("stages").replaceChildren(...Object.entries(stages).map(([stage, { workers, waiting, oldest_s }]) =>
    el("tr", {}, el("td", {}, stage), number(workers ? badge("good", workers) : badge("bad", "none")),
      number(waiting), number(waiting ? `${oldest_s.toFixed(1)} s` : "–"))));
  $("dead-letters").textContent = `Live streams: ${streams}. Dead letters: ${dead_letters}.`;
}

function showResult({ vocab, command, reason, error, confidence, snr_db }) {
  const failure = error ? badge("bad", error.code.replaceAll("_", " ")) : badge("warn", reason?.replaceAll("_", " "));
  $("no-results").hidden = true;
  $("results").prepend(el("tr", {},
    el("td", {}, new Date().toLocaleTimeString([], { hourCycle: "h23" })),
    el("td", { class: "wide" }, named(vocab ?? "")),
    el("td", {}, command === null ? failure : el("b", {}, named(command))),
    number(error ? "–" : percent(confidence)),
    number(snr_db === null ? "–" : `${Math.round(snr_db)} dB`, "wide")));
  $("results").children[ROWS]?.remove();
}

export function watch(visible) {
  watching?.abort();
  if (!visible) return;
  const { signal } = (watching = new AbortController());
  repeat(signal, async () => showStatus(await json("GET", "status", { signal })));
  repeat(signal, async () => {
    for await (const result of events("results", signal)) showResult(result);
  });
}
