// Watch: every client's results, and the workers and queues. It asks for nothing while it is out of view.

import { events, json } from "../api.js";
import { h } from "../dom.js";
import { on, state, update } from "../store.js";
import { POLL_MS, sleep } from "../sync.js";
import { count, percent, timeOfDay } from "../text.js";
import { badge, card, hint, named, outcome, table } from "../widgets.js";

export const label = "Watch";
export const needsNoVocabulary = true;

const ROWS = 50;

let following = null;

/** After a break it asks for everything since the last event, so no result is dropped. */
async function follow(signal) {
  let after;
  while (!signal.aborted) {
    try {
      for await (const { id, data } of events("results", { after }, signal)) {
        after = id ?? after;
        if (data) update({ results: [data, ...state.results].slice(0, ROWS) });
      }
    } catch {
      // The page says when the gateway is away.
    }
    await sleep(POLL_MS);
  }
}

on("leave", () => {
  following?.abort();
  following = null;
});

export function load() {
  if (!following) follow((following = new AbortController()).signal);
  return json("GET", "status");
}

function resultRow(result) {
  const { heard_at, vocab, stream, snr_db, confidence, error } = result;
  const about = [vocab && named(vocab), stream && named(stream), snr_db !== null && `SNR ${Math.round(snr_db)} dB`];
  return [
    h("time", null, heard_at === null ? "–" : timeOfDay(heard_at)),
    [outcome(result), hint(about.filter(Boolean).map((part, index) => [index > 0 && " · ", part]))],
    error ? "–" : percent(confidence),
  ];
}

function workers({ stages, streams, dead_letters }) {
  const rows = Object.entries(stages).map(([stage, { workers, waiting, oldest_s }]) =>
    [stage, badge(workers ? "good" : "bad", workers || "none"), waiting, waiting ? `${oldest_s.toFixed(1)} s` : "–"]);
  return [
    table("Workers", ["Stage", "Workers", "Waiting", "Oldest"], rows),
    hint(`${count(streams, "live stream")} and ${count(dead_letters, "dead letter")}.`),
  ];
}

export const render = (_, status) =>
  h("div", { class: "columns reversed" },
    card("Live results", state.results.length
      ? table("Results", ["Time", "Result", "Confidence"], state.results.map(resultRow), 2)
      : hint("Results from every client show here as they are decided. Private ones, such as Try's, do not.")),
    card("Workers and queues",
      state.outage || state.detailError
        ? hint("Not known, because sayagain does not answer.")
        : status && workers(status)));
