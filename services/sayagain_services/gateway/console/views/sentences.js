// Sentences: edit sentences.yaml with its errors in place, and record the script that teaches its words.

import { call, json, pathOf } from "../api.js";
import { recordButton } from "../audio/recorder.js";
import { change, saveTakes } from "../changes.js";
import { h } from "../dom.js";
import { notify } from "../feedback.js";
import { state, update } from "../store.js";
import { sleep } from "../sync.js";
import { count } from "../text.js";
import { allTakes } from "../vocabulary.js";
import { button, card, hint, note, readiness } from "../widgets.js";
import { speakerField } from "./teach.js";

export const label = "Sentences";

const PAUSE_MS = 400; // In typing, before the text is checked.

const EXAMPLE = `language: en
intents:
  heading:
    data:
      - sentences:
          - "heading {digit:degrees} {digit:degrees} {digit:degrees}"
lists:
  digit:
    values:
${"zero one two three four five six seven eight nine".split(" ")
    .map((word, digit) => `      - {in: ${word}, out: "${digit}"}\n`).join("")}`;

/** A script takes a while to work out, so it is fetched only when something that it depends on has changed. */
export async function load(vocab) {
  const takes = allTakes().map(({ id, command }) => [id, command]);
  const text = await (await call("GET", pathOf(vocab, "/sentences"))).text();
  const query = { speaker: state.speaker.trim() };
  const basis = JSON.stringify([text, takes, query]);
  if (basis === state.detail?.basis) return state.detail;
  return { text, basis, script: await json("GET", pathOf(vocab, "/script"), { query }) };
}

function setDraft(vocab, draft) {
  const drafts = new Map(state.drafts);
  if (draft) drafts.set(vocab, draft);
  else drafts.delete(vocab);
  update({ drafts });
}

async function edit(vocab, text) {
  if (text === state.detail.text) return setDraft(vocab, null);
  const isCurrent = () => state.drafts.get(vocab)?.text === text;
  setDraft(vocab, { text });
  await sleep(PAUSE_MS);
  if (!isCurrent() || !text.trim()) return;
  const check = await json("POST", "sentences/check", { body: text });
  if (isCurrent()) setDraft(vocab, { text, check });
}

async function save(vocab, text) {
  const path = pathOf(vocab, "/sentences");
  await (text.trim() ? change("PUT", path, { body: text }) : change("DELETE", path));
  if (state.drafts.get(vocab)?.text === text) setDraft(vocab, null);
  notify("good", text.trim() ? "Saved the sentences." : "Removed the sentences.");
}

function goToLine(line) {
  const area = document.getElementById("sentences");
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  document.querySelector(".bad-line").scrollIntoView({ block: "center" });
}

function checkNote({ error, line, intents, n_words, n_sentences }) {
  const size = `${count(intents.length, "intent")}, ${count(n_words, "word")} and ${count(n_sentences, "sentence")}.`;
  if (!error) return note("good", size);
  return h("div", { class: "note bad row" },
    h("p", null, error.message),
    line && button(`Go to line ${line}`, () => goToLine(line)));
}

function editor(vocab, saved) {
  const draft = state.drafts.get(vocab);
  const text = draft?.text ?? saved;
  const check = draft?.check;
  const nLines = Math.max(12, text.split("\n").length + 1);
  return card("sentences.yaml",
    hint("Sentences with numbers and other slots, in the format of Home Assistant's HassIL."),
    h("div", { class: "editor" },
      h("div", { class: "sheet" },
        h("pre", { "aria-hidden": true }, Array.from({ length: nLines }, (_, index) => index + 1).join("\n")),
        check?.line && h("div", { class: "bad-line", style: { "--line-number": check.line } }),
        h("textarea", {
          id: "sentences", value: text, rows: nLines, wrap: "off", spellcheck: "false", autocapitalize: "off",
          "aria-label": "Sentences", "aria-invalid": Boolean(check?.error), "aria-describedby": "check",
          oninput: ({ target }) => edit(vocab, target.value),
        }))),
    h("div", { id: "check", role: "status" }, check && checkNote(check)),
    h("div", { class: "row wrap" },
      button("Save", () => save(vocab, text), { class: "primary", disabled: !draft || Boolean(check?.error) }),
      draft && button("Discard changes", () => setDraft(vocab, null)),
      !text && button("Start from an example", () => edit(vocab, EXAMPLE))));
}

function prompter(vocab, { text, script }) {
  if (!text) return hint("Once the sentences are saved, a short script that covers every word shows here.");
  if (!script.length) return note("good", "Every word has enough takes.");
  // The script is worked out anew after each take, and must not change while it is being read out.
  const line = state.recorder?.target.command ?? script[state.skipped % script.length];
  const target = { vocab, command: line, speaker: state.speaker.trim() };
  return [
    h("div", { class: "verdict", role: "status" },
      h("span", { class: "eyebrow" }, `${count(script.length, "sentence")} to go. Say`),
      h("strong", { id: "prompt", dir: "auto" }, line)),
    recordButton(state.saving ? "Saving…" : "Hold to record", { target, done: (said, wav) => saveTakes(said, [wav]) }),
    button("Skip this sentence", () => update({ skipped: state.skipped + 1 })),
  ];
}

export const render = ({ name }, detail) =>
  detail && h("div", { class: "columns reversed" },
    editor(name, detail.text),
    card("Record the script", prompter(name, detail), detail.text && [speakerField(), readiness()]));
