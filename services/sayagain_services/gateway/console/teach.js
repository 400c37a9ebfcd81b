// Teach: name commands, and record, see, play and delete their takes.

import { call, events, json } from "./api.js";
import { $, badge, el, named, note, refill, sentence } from "./dom.js";
import { waveform } from "./draw.js";
import { holdToRecord } from "./microphone.js";
import { IGNORE, addTake, advice, path, refresh, remove, title, vocabulary } from "./vocabulary.js";

const ENOUGH_TAKES = 3;

const drafts = new Set(); // Commands that have a name, but no take yet.
const oddTakes = new Set();
const cards = new Map(); // The shown command's takes, so that each is fetched once.
let chosen = null;
let player = null;
let training = null;

const takesOf = (command) => vocabulary.commands.get(command) ?? [];

function choose(command) {
  chosen = command;
  cards.clear();
  note("take-note", "");
  render();
  $("record").focus();
}

function commandItem(command) {
  const count = takesOf(command).length;
  const tone = command === IGNORE ? "" : count < ENOUGH_TAKES ? "warn" : "good";
  const attributes = { type: "button", "aria-current": command === chosen, onclick: () => choose(command) };
  return el("li", {}, el("button", attributes, named(title(command)), badge(tone, count === 1 ? "1 take" : `${count} takes`)));
}

async function loadTake(take, canvas) {
  const file = await call("GET", path(`/takes/${take.id}`), { query: { command: take.command, wav: true } });
  const sound = await new OfflineAudioContext(1, 1, 48000).decodeAudioData(await file.arrayBuffer());
  waveform(canvas, sound.getChannelData(0));
  return sound;
}

function play(buffer) {
  player ??= new AudioContext();
  const source = new AudioBufferSourceNode(player, { buffer });
  source.connect(player.destination);
  source.start();
}

function takeItem(take, index) {
  if (!cards.has(take.id)) {
    const canvas = el("canvas", { width: 420, height: 112, "aria-hidden": true });
    cards.set(take.id, { canvas, sound: loadTake(take, canvas) });
  }
  const { canvas, sound } = cards.get(take.id);
  const name = `take ${index + 1}`;
  const flags = [...take.warnings, ...(oddTakes.has(take.id) ? ["odd"] : [])];
  const drop = async () => {
    await remove(`/takes/${take.id}`, take.command);
    note("take-note", "good", "Take deleted.");
    if (!takesOf(chosen).length) $("record").focus();
  };
  return el("li", {},
    el("div", { class: "row" }, el("b", {}, `Take ${index + 1}`),
      el("span", { class: "hint" }, `${take.duration_s.toFixed(1)} s`), ...flags.map((flag) => badge("warn", flag))),
    canvas,
    el("div", { class: "row" },
      el("button", { type: "button", "aria-label": `Play ${name}`, onclick: async () => play(await sound) }, "Play"),
      el("button", { type: "button", class: "danger", "aria-label": `Delete ${name}`, onclick: drop }, "Delete")));
}

function render() {
  const commands = [...new Set([...vocabulary.commands.keys(), ...drafts])].filter((command) => command !== IGNORE);
  commands.sort((a, b) => a.localeCompare(b));
  if (commands.length) commands.push(IGNORE);
  if (!commands.includes(chosen)) chosen = commands[0] ?? null;
  refill($("commands"), commands.map(commandItem));
  $("advice").replaceChildren(...(vocabulary.info?.advice ?? []).map((text) => el("li", { class: "warn" }, text)));
  $("welcome").hidden = chosen !== null;
  $("lesson").hidden = chosen === null;
  $("lesson-name").textContent = title(chosen);
  refill($("takes"), takesOf(chosen).map(takeItem));
}

async function followTraining() {
  training?.abort();
  const { info } = vocabulary;
  $("training").hidden = true;
  $("training-text").textContent = info?.trained ? `Version ${info.version} is fully trained.` : "";
  if (!info || info.trained) return;
  training = new AbortController();
  for await (const { doing, share, trained, error } of events(path("/training"), training.signal)) {
    if (trained) return refresh();
    $("training").hidden = Boolean(error);
    $("training").value = share;
    $("training-text").textContent = error?.message ?? `${info.usable ? "Ready to try. " : ""}${sentence(doing)}`;
  }
}

async function record(wav) {
  const command = chosen;
  note("take-note", "good", "Checking the take…");
  try {
    const { odd } = await json("POST", path("/check"), { query: { command }, body: wav });
    const { added: [take] } = await addTake(command, wav);
    const faults = [...(take?.warnings ?? []).map((warning) => advice[warning]), ...(odd ? [odd] : [])];
    if (odd) oddTakes.add(take?.id);
    render();
    const lacking = ENOUGH_TAKES - takesOf(command).length;
    const next = lacking > 0 ? `Record ${lacking} more.` : "That is enough to try it; five takes are better.";
    if (faults.length) note("take-note", "warn", `Saved, but ${faults.join("; and ")}.`);
    else note("take-note", "good", `Saved. ${next}`);
  } catch (error) {
    note("take-note", "bad", `Not saved: ${error.message}`);
  }
}

$("add-command").onsubmit = (event) => {
  event.preventDefault();
  const command = $("command-name").value.trim().replace(/\s+/g, " ").normalize();
  $("command-name").value = "";
  if (!command) return;
  drafts.add(command);
  choose(command);
};

$("remove-command").onclick = async () => {
  const count = takesOf(chosen).length;
  if (count && !confirm(`Delete "${title(chosen)}" and its takes (${count})?`)) return;
  drafts.delete(chosen);
  if (count) await remove("/commands", chosen);
  note("take-note", "");
  render();
  $("command-name").focus();
};

holdToRecord($("record"), record);
addEventListener("vocabulary", render);
addEventListener("vocabulary", followTraining);
addEventListener("vocabularychosen", () => {
  drafts.clear();
  cards.clear();
  note("take-note", "");
});
