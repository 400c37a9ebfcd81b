// Changes to a vocabulary that several views make. Each names its vocabulary, and never reads the selection.

import { call, json, pathOf } from "./api.js";
import { h } from "./dom.js";
import { ask, notify } from "./feedback.js";
import { select, state, update } from "./store.js";
import { refresh } from "./sync.js";
import { count, quoted, sentence } from "./text.js";
import { commandNames, title } from "./vocabulary.js";
import { commandField, field } from "./widgets.js";

const SAVE_PATIENCE_MS = 90_000;

/** Send a change, and resolve to the answer once the state shows it. */
export async function change(method, path, options) {
  update({ notice: null });
  try {
    const response = await call(method, path, options);
    return response.status === 204 ? response.headers.get("Sayagain-Removal") : await response.json();
  } finally {
    await refresh();
  }
}

export const configure = (vocab, patch) => change("PATCH", pathOf(vocab, "/settings"), { body: JSON.stringify(patch) });

export async function restore(vocab, removal) {
  await change("POST", pathOf(vocab, "/restore"), { query: { removal } });
  select({ vocab });
  notify("good", "Restored.");
}

/** Remove something, then say so with the offer to undo it. `then` may move the selection first. */
export async function remove(vocab, rest, query, what, then) {
  const removal = await change("DELETE", pathOf(vocab, rest), { query });
  then?.();
  notify("good", `Deleted ${what}.`, () => restore(vocab, removal));
}

/** The gateway is told how many takes the user agreed to lose, and refuses if that is no longer so. */
export function confirmRemoval({ vocab, rest, query, what, nTakes, then }) {
  ask(`Delete ${what}?`, {
    body: () => h("p", null, `This deletes ${count(nTakes, "take")}. You can restore it under Settings for a day.`),
    verb: "Delete",
    danger: true,
    action: () => remove(vocab, rest, { ...query, n_takes: nTakes }, what, then),
  });
}

export function reportEnrollment({ added, duplicates, notes }, command, undo) {
  const faults = new Set(added.flatMap(({ warnings, odd }) => [...warnings.map((code) => state.advice[code]), odd]));
  faults.delete(null);
  const saved = `Saved ${added.length === 1 ? "a take" : count(added.length, "take")}`;
  const parts = [
    command ? `${saved} of ${quoted(title(command))}` : saved,
    duplicates && `${count(duplicates, "take")} had been added before`,
    ...faults,
    ...notes,
  ];
  notify(faults.size ? "warn" : "good", parts.filter(Boolean).map(sentence).join(" "), undo);
}

/** Store audio files as takes. A recording that cannot reach the gateway waits in `state.unsaved`. */
export async function saveTakes(target, files, source = "microphone") {
  const { vocab, command, speaker, replace } = target;
  const body = new FormData();
  for (const file of files) body.append("file", file, file.name ?? "the recording");
  update({ saving: state.saving + 1, notice: null });
  let enrollment;
  try {
    const query = { command, speaker, source };
    enrollment = await json("POST", pathOf(vocab, "/takes"), { query, body, timeoutMs: SAVE_PATIENCE_MS });
    await refresh();
  } catch (error) {
    if (error.passing) update({ unsaved: [...state.unsaved, { target, files, source }] });
    notify("bad", `Not saved: ${error.message}`);
    return false;
  } finally {
    update({ saving: state.saving - 1 });
  }
  let undo;
  if (replace && enrollment.added.length) {
    const removal = await change("DELETE", pathOf(vocab, `/takes/${replace}`), { query: { command } });
    if (state.selection.replace === replace) select({}, { replace: true });
    undo = () => restore(vocab, removal);
  }
  reportEnrollment(enrollment, command, undo);
  return true;
}

export async function saveAgain() {
  const waiting = state.unsaved;
  update({ unsaved: [] });
  await Promise.all(waiting.map(({ target, files, source }) => saveTakes(target, files, source)));
}

/** Ask which command or sentence an utterance was, and hand its name to `save`. */
export function askWhatWasSaid({ command }, about, save) {
  const hasSentences = state.vocabulary.intents.length > 0;
  ask("Save as a take", {
    body: () => [
      about,
      commandField("What was said", { value: commandNames().includes(command) ? command : "", required: !hasSentences }),
      hasSentences && field("Or the sentence that was said, word for word", { name: "sentence" }),
    ],
    verb: "Save",
    action(answer) {
      const said = answer.sentence?.trim() || answer.command;
      if (!said) throw new Error("choose a command, or type the sentence");
      return save(said);
    },
  });
}
