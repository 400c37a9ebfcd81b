// Questions about the selected vocabulary.

import { state } from "./store.js";

export const IGNORE = "_ignore";

export const title = (command) => (command === IGNORE ? "Sounds to ignore" : command);

// A command may be called "constructor".
export const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

export const takesOf = (command) => own(state.vocabulary.commands, command) ?? [];

export const allTakes = () => Object.values(state.vocabulary.commands).flat();

/** The threshold that a command has for itself, if any. */
export const thresholdOf = (command) => own(state.vocabulary.settings.command_min_confidence, command);

const { compare } = new Intl.Collator(undefined, { numeric: true });

/** Every name that a take can be given, in the order shown. It is empty until there is a command. */
export function commandNames() {
  const names = Object.keys(state.vocabulary?.commands ?? {});
  return names.length ? [...names.filter((name) => name !== IGNORE).sort(compare), IGNORE] : [];
}

export function canRecognize() {
  const { commands, typed, intents } = state.vocabulary;
  const recorded = Object.entries(commands).some(([name, takes]) => name !== IGNORE && takes.length);
  return recorded || typed.length > 0 || intents.length > 0;
}
