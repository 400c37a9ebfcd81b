// Teach: name commands, and record or add their takes.

import { pathOf } from "../api.js";
import { focusRecordButton, recordButton } from "../audio/recorder.js";
import { change, configure, confirmRemoval, saveTakes } from "../changes.js";
import { h } from "../dom.js";
import { ask, notify } from "../feedback.js";
import { href, select, state, update } from "../store.js";
import { count, inPercent, quoted, sentence } from "../text.js";
import { IGNORE, commandNames, takesOf, thresholdOf, title } from "../vocabulary.js";
import { badge, button, card, checkbox, field, form, hint, named, note, percentField, readiness } from "../widgets.js";
import { takeList } from "./takes.js";

export const label = "Teach";
export const needsNoVocabulary = true;

const FIRST_VOCABULARY = "my-commands";
const ENOUGH_TAKES = 3;
const PLENTY_OF_TAKES = 5;

/** A name as the gateway spells it. */
const cleaned = (name) => name.trim().replace(/\s+/g, " ").normalize();

async function addCommand({ name, typed }, fields) {
  const vocab = state.selection.vocab ?? FIRST_VOCABULARY;
  const command = cleaned(name);
  const adding = change("POST", pathOf(vocab, "/commands"), { query: { command, typed: Boolean(typed) } });
  if (typed) notify("good", "The first typed command needs a speech model, which may take a while to download.");
  await adding;
  fields.elements.name.value = "";
  const { view, vocab: shown = vocab } = state.selection;
  if (view !== "teach" || shown !== vocab) return;
  select({ vocab, command });
  fields.elements.name.blur();
  queueMicrotask(focusRecordButton);
}

function askToRename(vocab, command) {
  ask(`Rename ${quoted(command)}`, {
    body: () => [field("New name", { name: "to", value: command, required: true }), hint("It keeps its takes.")],
    verb: "Rename",
    async action({ to }) {
      await change("POST", pathOf(vocab, "/commands/rename"), { query: { command, to: cleaned(to) } });
      select({ command: cleaned(to) }, { replace: true });
    },
  });
}

export function askForThreshold({ name: vocab, settings }, command) {
  const threshold = thresholdOf(command);
  ask(`Strictness of ${quoted(command)}`, {
    body: () => [
      percentField("Lowest confidence to accept, in percent",
        { value: threshold === undefined ? "" : inPercent(threshold) }),
      hint(`Leave it empty to use the vocabulary's ${inPercent(settings.min_confidence)}%.`),
    ],
    verb: "Save",
    action: ({ percent }) => configure(vocab, { command_min_confidence: { [command]: percent ? percent / 100 : null } }),
  });
}

function askToDelete(vocab, command) {
  const then = () => select({ command: null }, { replace: true });
  const what = quoted(title(command));
  confirmRemoval({ vocab, rest: "/commands", query: { command }, what, nTakes: takesOf(command).length, then });
}

function commandItem({ typed, word_folders }, command) {
  const takes = takesOf(command);
  const isMarked = takes.some(({ odd, missing }) => odd || missing);
  const lacksTakes = takes.length < ENOUGH_TAKES && command !== IGNORE && !word_folders.includes(command);
  return h("li", { key: command },
    h("a", { href: href({ command }), "aria-current": command === state.selection.command },
      named(title(command)),
      typed.includes(command) && !takes.length
        ? badge("good", "typed")
        : badge(isMarked || lacksTakes ? "warn" : "", `${count(takes.length, "take")}${isMarked ? " ⚑" : ""}`)));
}

const commandList = (vocabulary) =>
  h("div", { class: "card commands" },
    h("h2", null, "Commands"),
    form(addCommand, null,
      h("div", { class: "row" },
        h("input", {
          name: "name", dir: "auto", required: true, autocomplete: "off",
          "aria-label": "Name of a new command", placeholder: "Name a command",
        }),
        h("button", { class: "primary" }, "Add")),
      checkbox("Recognize it from its text", { name: "typed" })),
    commandNames().length > 0 &&
      h("ul", { id: "commands", class: "choices" }, commandNames().map((name) => commandItem(vocabulary, name))));

const welcome = () =>
  card("Teach it your own words",
    h("ol", { class: "steps" },
      h("li", null, h("b", null, "Name a command."), " It can be anything that you can say twice, in any language."),
      h("li", null, h("b", null, "Record it three to five times,"), " with the microphone that you will use."),
      h("li", null, h("b", null, "Open Try and say it."), " If it is not sure, it asks you to say again.")),
    hint("To start from an exported vocabulary, import it under Settings."));

function guidance({ typed, word_folders }, command) {
  const nTakes = takesOf(command).length;
  if (command === IGNORE) return "Record coughs, noises and words that must never become a command.";
  if (word_folders.includes(command)) return "These takes teach words of your sentences.";
  if (typed.includes(command)) return "This command is recognized from its text. Takes make it surer in noise.";
  if (nTakes < ENOUGH_TAKES) return `Record ${count(ENOUGH_TAKES - nTakes, "more take")}.`;
  return nTakes < PLENTY_OF_TAKES ? `That is enough to try it. ${PLENTY_OF_TAKES} takes are better.` : "";
}

export function speakerField() {
  const oninput = ({ target }) => {
    localStorage.setItem("speaker", target.value);
    update({ speaker: target.value });
  };
  return field("Speaker (optional)", { value: state.speaker, oninput });
}

function commandActions(vocabulary, command) {
  const threshold = thresholdOf(command) ?? vocabulary.settings.min_confidence;
  const isCommand = command !== IGNORE && !vocabulary.word_folders.includes(command);
  return h("div", { class: "row wrap command-actions" },
    command !== IGNORE && button("Rename", () => askToRename(vocabulary.name, command), { class: "quiet" }),
    isCommand &&
      button(`Strictness ${inPercent(threshold)}%`, () => askForThreshold(vocabulary, command), { class: "quiet" }),
    Object.hasOwn(vocabulary.commands, command) &&
      button("Delete", () => askToDelete(vocabulary.name, command),
        { class: "quiet bad", "aria-label": "Delete command" }));
}

function lesson(vocabulary, command) {
  const replaced = takesOf(command).findIndex(({ id }) => id === state.selection.replace);
  const replace = replaced < 0 ? undefined : state.selection.replace;
  const target = { vocab: vocabulary.name, command, speaker: state.speaker.trim(), replace };
  const elsewhere = state.recorder && state.recorder.target.command !== command;
  const addFiles = (files) => files.length > 0 && saveTakes(target, [...files], "file");
  const picked = ({ target: input }) => {
    addFiles(input.files);
    input.value = "";
  };
  const ondrop = ({ dataTransfer }) => void addFiles(dataTransfer.files);
  return h("div", { id: "lesson", class: "card", ondrop },
    h("div", { class: "row spread wrap" },
      h("h2", { class: "name", dir: "auto" }, title(command)),
      commandActions(vocabulary, command)),
    recordButton(replace ? `Hold to replace take ${replaced + 1}` : "Hold to record", {
      target,
      done: (recorded, wav) => saveTakes(recorded, [wav]),
    }),
    elsewhere && note("warn", `This recording is still for ${quoted(title(state.recorder.target.command))}.`),
    h("div", { class: "row bottom wrap" },
      speakerField(),
      h("label", { class: "button" }, "Add audio files",
        h("input", { type: "file", multiple: true, class: "unseen", onchange: picked })),
      h("span", { class: "hint drop" }, "or drop them here")),
    h("p", { id: "guidance", role: "status" }, state.saving ? "Saving…" : guidance(vocabulary, command)),
    takeList(vocabulary.name, command));
}

function subject(vocabulary) {
  const { vocab, command } = state.selection;
  if (vocab && !vocabulary) return card(`There is no vocabulary ${quoted(vocab)}`, hint("It was renamed or deleted."));
  if (!commandNames().length) return welcome();
  if (commandNames().includes(command)) return lesson(vocabulary, command);
  return command && card(`There is no command ${quoted(command)}`, hint("It was renamed or deleted. Choose another."));
}

const adviceList = ({ problems, advice }) =>
  h("div", { id: "advice", class: "card advice" },
    readiness(),
    problems.map((text) => note("bad", sentence(text))),
    advice.map((text) => note("warn", sentence(text))));

export const render = (vocabulary) =>
  h("div", { class: "columns teach" }, commandList(vocabulary), subject(vocabulary), vocabulary && adviceList(vocabulary));
