// The chosen vocabulary, which Teach and Try share. Every change to it fires "vocabulary" on the window.

import { call, json, vocabularyPath } from "./api.js";
import { $, ask, el } from "./dom.js";

export const IGNORE = "_ignore";
export const title = (command) => (command === IGNORE ? "Sounds to ignore" : command);

/** The sentence for each reason and warning. */
export const advice = await json("GET", "advice");

/** `info` is null until the first take makes the vocabulary. `commands` maps a name to its takes. */
export const vocabulary = { name: localStorage.getItem("vocab"), info: null, commands: new Map() };

export const path = (rest) => vocabularyPath(vocabulary.name, rest);

let refreshes = 0;

export async function refresh() {
  const mine = ++refreshes;
  const all = await json("GET", "vocabularies");
  if (mine !== refreshes) return;
  vocabulary.name ??= all[0]?.name ?? "my-commands";
  vocabulary.info = all.find(({ name }) => name === vocabulary.name) ?? null;
  vocabulary.commands = new Map(Object.entries(vocabulary.info?.commands ?? {}));
  const names = new Set([...all.map(({ name }) => name), vocabulary.name]);
  $("vocab").replaceChildren(...[...names].map((name) => el("option", { value: name }, name)));
  $("vocab").value = vocabulary.name;
  dispatchEvent(new Event("vocabulary"));
}

export async function addTake(command, wav) {
  const enrollment = await json("POST", path("/takes"), { query: { command }, body: wav });
  await refresh();
  return enrollment;
}

export async function remove(rest, command) {
  await call("DELETE", path(rest), { query: { command } });
  await refresh();
}

function choose(name) {
  if (!name) return;
  localStorage.setItem("vocab", (vocabulary.name = name));
  dispatchEvent(new Event("vocabularychosen"));
  return refresh();
}

$("vocab").onchange = () => choose($("vocab").value);
$("new-vocab").onclick = async () => {
  const name = await ask("Name of the new vocabulary");
  if (name) location.hash = "teach";
  await choose(name);
};
