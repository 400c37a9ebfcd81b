// History: recent utterances from every client, to play and to correct. It is off until the user turns it on.

import { call, json, pathOf } from "../api.js";
import { decode, play } from "../audio/player.js";
import { askWhatWasSaid, change, configure, reportEnrollment } from "../changes.js";
import { h } from "../dom.js";
import { ask, notify } from "../feedback.js";
import { state } from "../store.js";
import { dateAndTime, percent } from "../text.js";
import { title } from "../vocabulary.js";
import { badge, button, card, checkbox, field, form, hint, named, outcome } from "../widgets.js";

export const label = "History";

export const load = (vocab) => json("GET", pathOf(vocab, "/history"));

function settingsForm({ name, history: { keep, hours, audio } }) {
  const save = async (values) => {
    const history = { keep: Number(values.keep), hours: Number(values.hours), audio: Boolean(values.audio) };
    await configure(name, { history });
    notify("good", history.keep ? "The history is on." : "The history is off.");
  };
  return card("Keep a history",
    hint("Find what was missed or misheard, and teach it. Everything near the microphone may be kept, not only commands."),
    form(save, { class: "stack" },
      field("Utterances to keep (0 turns it off)", { name: "keep", type: "number", min: 0, required: true, value: keep }),
      field("For how many hours", { name: "hours", type: "number", min: 0, step: "any", required: true, value: hours }),
      checkbox("Keep their sound, to play and correct", { name: "audio", checked: audio }),
      h("button", { class: "primary" }, "Save")));
}

function entryItem(vocab, { id, heard_at, result, has_audio, corrected }) {
  const path = pathOf(vocab, `/history/${id}`);
  const playButton = button("Play", () => play(call("GET", path).then(decode)));
  const about = h("div", { class: "grow" },
    h("p", null, outcome(result)),
    hint(dateAndTime(heard_at), `, ${percent(result.confidence)}`, result.stream && [", from ", named(result.stream)]));
  const correct = async (command) => {
    const query = { command, speaker: state.speaker.trim() };
    reportEnrollment(await change("POST", `${path}/correct`, { query }), command);
  };
  const askToCorrect = () => askWhatWasSaid(result, h("div", { class: "row" }, about, playButton), correct);
  return h("li", { key: id },
    about,
    corrected && badge("good", ["saved as ", named(title(corrected))]),
    h("div", { class: "row" },
      has_audio && [playButton, !corrected && button("Correct", askToCorrect)],
      button("Erase", () => change("DELETE", path), { class: "bad" })));
}

function askToErase(vocab) {
  ask("Erase the history?", {
    body: () => h("p", null, "This cannot be undone. Utterances that were saved as takes stay."),
    verb: "Erase",
    danger: true,
    action: () => change("DELETE", pathOf(vocab, "/history")),
  });
}

export function render(vocabulary, entries) {
  const { name, history } = vocabulary;
  return h("div", { class: "columns reversed" },
    h("div", { class: "card" },
      h("div", { class: "row spread" },
        h("h2", null, "Recent utterances"),
        entries?.length > 0 && button("Erase all", () => askToErase(name), { class: "quiet bad" })),
      entries?.length === 0 &&
        hint(history.keep ? "Nothing has been heard yet." : "The history is off, so nothing is kept."),
      h("ul", { id: "history", class: "list" }, entries?.map((entry) => entryItem(name, entry)))),
    settingsForm(vocabulary));
}
