// Try: hold to talk or listen continuously, see how the vote went, and keep an utterance as a take.

import { json, pathOf } from "../api.js";
import { listen } from "../audio/listener.js";
import { closeMicrophone } from "../audio/microphone.js";
import { recordButton } from "../audio/recorder.js";
import { h } from "../dom.js";
import { state, update } from "../store.js";
import { inPercent, percent, quoted, sentence } from "../text.js";
import { canRecognize, thresholdOf } from "../vocabulary.js";
import { button, checkbox, outcome, readiness, slotList } from "../widgets.js";
import { inspect, inspector, isBeingInspected } from "./utterance.js";

export const label = "Try";

const STREAM = "console"; // What History and Watch call this source.
const RECENT = 5;
const PATIENCE_MS = 20_000;
const LISTENING = { opening: "Opening the microphone", on: "Listening", finishing: "Finishing" };

let nextId = 0;

const isShown = (vocab) => state.selection.view === "try" && state.selection.vocab === vocab;

function hear(vocab, heard) {
  if (state.selection.vocab !== vocab) return;
  const utterance = { offset_s: 0, ...heard, id: nextId++, heardAt: Date.now() / 1000 };
  update({ utterances: [utterance, ...state.utterances].slice(0, RECENT), verdict: { utterance } });
  if (!state.listening || !isBeingInspected()) inspect(utterance);
}

const fail = (vocab, error) => isShown(vocab) && update({ verdict: { failure: error.message }, inspected: null });

async function recognize({ vocab, acting }, wav) {
  if (isShown(vocab)) update({ verdict: { pending: true } });
  try {
    const options = { query: { name: STREAM, live: true, private: !acting }, body: wav, timeoutMs: PATIENCE_MS };
    hear(vocab, { result: await json("POST", pathOf(vocab, "/recognize"), options), wav });
  } catch (error) {
    fail(vocab, error);
  }
}

const clear = () => update({ verdict: null, inspected: null, notice: null });

function startListening({ vocab, acting }) {
  clear();
  listen(vocab, { name: STREAM, private: !acting }, (heard) => hear(vocab, heard)).catch((error) => fail(vocab, error));
}

/** Why a result was rejected, and what is wrong with its sound. */
function explanation({ best, confidence, reason, warnings }) {
  const needed = best === null ? undefined : thresholdOf(best);
  const missedItsOwn = confidence < needed && confidence >= state.vocabulary.settings.min_confidence;
  const why = missedItsOwn && reason !== "expired"
    ? `${quoted(best)} is set to need ${inPercent(needed)}%`
    : state.advice[reason];
  return [why, ...warnings.map((code) => state.advice[code])].filter(Boolean).map(sentence).join(" ");
}

function verdictInWords() {
  const { verdict, recorder, listening } = state;
  if (verdict?.failure) return { tone: "bad", eyebrow: "Error", text: "No result", why: sentence(verdict.failure) };
  if (verdict?.pending) return { eyebrow: "Deciding", text: "…" };
  if (verdict) {
    const { result } = verdict.utterance;
    const why = explanation(result);
    if (result.command === null) return { tone: "warn", eyebrow: "Rejected", text: "Say again", why };
    const eyebrow = `Recognized, ${percent(result.confidence)} sure`;
    return { tone: "good", eyebrow, text: result.command, slots: result.slots, why };
  }
  if (!canRecognize()) return { eyebrow: "Nothing to hear", text: "Teach a command first" };
  if (listening === "opening" || recorder?.phase === "opening") return { text: "Wait…" };
  return { text: listening === "on" || recorder ? "Say a command" : "Press, then speak" };
}

function verdictPanel() {
  const { tone = "", eyebrow, text, slots = {}, why } = verdictInWords();
  return h("div", { id: "verdict", class: `verdict ${tone}`, role: "status" },
    h("span", { class: "eyebrow" }, eyebrow),
    h("strong", { dir: "auto" }, text),
    slotList(slots),
    h("span", null, why));
}

function listenButton(target) {
  const { listening, recorder, outage } = state;
  const status = listening && (outage ? "No answer" : LISTENING[listening]);
  const onclick = listening ? closeMicrophone : () => startListening(target);
  return h("div", { class: "row" },
    button(listening ? "Stop listening" : "Listen continuously", onclick, {
      id: "listen",
      class: "grow",
      disabled: !listening && (Boolean(recorder) || !canRecognize()),
    }),
    h("span", { id: "listening", class: status && `lamp ${outage ? "bad" : "good"}`, role: "status" }, status));
}

const recentList = () =>
  h("ul", { id: "recent", class: "choices", "aria-label": "Recent utterances" }, state.utterances.map((utterance) =>
    h("li", { key: utterance.id },
      button(
        [h("span", null, outcome(utterance.result)), h("span", { class: "hint" }, percent(utterance.result.confidence))],
        () => inspect(utterance),
        { "aria-current": utterance === state.inspected },
      ))));

export function render(vocabulary) {
  const { acting, listening, recorder } = state;
  const target = { vocab: vocabulary.name, acting };
  return h("div", { class: "columns" },
    h("div", { class: "card" },
      verdictPanel(),
      recordButton("Hold to talk", { target, begin: clear, done: recognize },
        { disabled: Boolean(listening) || !canRecognize() }),
      listenButton(target),
      checkbox("Act on it: send commands to MQTT and the webhook", {
        checked: acting,
        disabled: Boolean(listening || recorder),
        onchange: (event) => update({ acting: event.target.checked }),
      }),
      readiness()),
    h("div", { class: "stack" },
      inspector(vocabulary.name),
      state.utterances.length > 0 && h("div", { class: "card" }, h("h2", null, "Recent"), recentList())));
}
