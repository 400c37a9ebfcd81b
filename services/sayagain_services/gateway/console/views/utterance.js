// One utterance of Try: its pictures, its words, each voter's choice, and keeping it as a take.

import { json } from "../api.js";
import { heatmap } from "../audio/draw.js";
import { decode, play } from "../audio/player.js";
import { askWhatWasSaid, saveTakes } from "../changes.js";
import { h } from "../dom.js";
import { state, update } from "../store.js";
import { percent, timeOfDay } from "../text.js";
import { title } from "../vocabulary.js";
import { button, card, hint, named, outcome } from "../widgets.js";

/** Where the speech lies in the utterance's own sound, or null if there was none. */
function span({ result: { start_s, end_s }, offset_s }) {
  return start_s === null ? null : { start_s: Math.max(0, start_s - offset_s), end_s: Math.max(0, end_s - offset_s) };
}

export async function inspect(utterance) {
  update({ inspected: utterance });
  utterance.picture ??= await json("POST", "picture", { query: span(utterance) ?? {}, body: utterance.wav });
  update({});
}

/** While the user is reaching for one of its buttons, a new sound must not take its place. */
export function isBeingInspected() {
  const pointing = matchMedia("(hover: hover)").matches && document.querySelector("#inspector:hover");
  return Boolean(state.dialog || pointing || document.querySelector("#inspector :focus-visible"));
}

const playButton = ({ wav }) => button("Play", () => play(decode(wav)));

function askToKeep(vocab, utterance) {
  const about = h("div", { class: "row spread" },
    h("p", null, `Heard at ${timeOfDay(utterance.heardAt)}: `, outcome(utterance.result)),
    playButton(utterance));
  askWhatWasSaid(utterance.result, about, async (command) => {
    utterance.kept = await saveTakes({ vocab, command, speaker: state.speaker.trim() }, [utterance.wav]);
    update({});
  });
}

function plot(name, caption, columns, overlay) {
  const mount = (canvas) => heatmap(canvas, columns);
  return h("figure", null,
    h("figcaption", null, h("b", null, name), " ", h("span", { class: "hint" }, caption)),
    h("div", { class: "plot" }, columns && h("canvas", { role: "img", "aria-label": name, mount }), overlay));
}

function figures(utterance) {
  const { id, picture, result: { snr_db } } = utterance;
  const speech = span(utterance);
  const share = (time_s) => `${(100 * time_s) / picture.duration_s}%`;
  const marks = picture && speech &&
    h("div", { class: "speech", style: { left: share(speech.start_s), width: share(speech.end_s - speech.start_s) } });
  const level = snr_db === null ? "" : `, SNR ${Math.round(snr_db)} dB`;
  const caption = speech ? `${(speech.end_s - speech.start_s).toFixed(2)} s of speech${level}` : "no speech";
  return h("div", { key: id, class: "figures" },
    plot("Spectrogram", caption, picture?.spectrogram, marks),
    plot("Portrait", "time by lag", picture?.portrait));
}

const tile = (tone, heading, text) =>
  h("li", { class: `note ${tone}` }, h("span", { class: "eyebrow" }, heading), named(text));

/** A voter always has a nearest command, so its choice is green only when the vote accepted it. */
function votes({ votes, missing, command, text }) {
  const tone = (choice) => (command === null ? "" : [command, text].includes(choice) ? "good" : "warn");
  return [
    h("h3", null, command === null ? "Each voter's nearest command, none of them accepted" : "Voters"),
    h("ul", { id: "votes", class: "tiles" },
      Object.entries(votes).map(([voter, choice]) => tile(tone(choice), voter, title(choice))),
      missing.map((voter) => tile("bad", voter, "no answer"))),
  ];
}

const words = (result) => [
  h("h3", null, "Words"),
  h("ul", { id: "words", class: "tiles words" }, result.words.map((word) => tile("", percent(word.confidence), word.text))),
];

export function inspector(vocab) {
  const utterance = state.inspected;
  if (!utterance) {
    return card("What was heard",
      hint("Each utterance shows here, with its spectrogram and every voter's choice. You can then save it as a take."));
  }
  const { result, heardAt, kept } = utterance;
  const hasSpeech = result.reason !== "no_speech";
  return h("div", { id: "inspector", class: "card" },
    h("div", { class: "row spread wrap" },
      h("h2", null, outcome(result),
        h("span", { class: "hint" }, ` ${percent(result.confidence)}, at ${timeOfDay(heardAt)}`)),
      h("div", { class: "row" },
        playButton(utterance),
        hasSpeech && button(kept ? "Saved" : "Save as a take", () => askToKeep(vocab, utterance), { disabled: kept }))),
    figures(utterance),
    hasSpeech && result.words.length > 1 && words(result),
    hasSpeech && Object.keys(result.votes).length > 0 && votes(result));
}
