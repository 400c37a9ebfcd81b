// Try: hold to talk or listen continuously, see how the vote went, and keep a missed utterance as a take.

import { json, socket } from "./api.js";
import { $, badge, el, named, note, percent, refill, sentence } from "./dom.js";
import { heatmap } from "./draw.js";
import { holdToRecord, openMicrophone } from "./microphone.js";
import { IGNORE, addTake, advice, path, title, vocabulary } from "./vocabulary.js";

const MARGIN_S = 0.35; // Kept round a live utterance, so that as a take it holds some of its noise.
const RECENT = 4;

let recent = []; // Each is { result, wav, offset_s }: its audio stays in this page.
let shown = null;
let stream = null;

function verdict(tone, label, text, ...why) {
  $("verdict").className = `verdict ${tone}`;
  $("confidence").className = tone;
  $("verdict-label").textContent = label;
  $("verdict-text").textContent = text;
  $("verdict-why").replaceChildren(...why);
}

function showVerdict({ command, best, reason, warnings, confidence }) {
  const why = [...(reason ? [reason] : []), ...warnings].map((code) => sentence(advice[code])).join(" ");
  if (command !== null) verdict("good", "Recognized", command, why);
  else verdict("warn", "Rejected", "Say again", why, ...(best === null ? [] : [" Closest: ", named(best)]));
  $("confidence").value = confidence;
  $("confidence-text").textContent = percent(confidence);
}

function showVotes({ votes, missing, best }) {
  const vote = (voter, tone, choice) => el("li", { class: `note ${tone}` }, el("span", { class: "eyebrow" }, voter), named(choice));
  $("votes").replaceChildren(
    ...Object.entries(votes).map(([voter, choice]) => vote(voter, choice === best ? "good" : "warn", title(choice))),
    ...missing.map((voter) => vote(voter, "bad", "no answer")));
}

function showKeep(utterance) {
  const { best, runner_up } = utterance.result;
  const commands = new Set([best, runner_up, ...vocabulary.commands.keys(), IGNORE].filter((name) => name !== null));
  const keep = async (command) => {
    utterance.kept = $("keep").hidden = true;
    try {
      await addTake(command, utterance.wav);
      note("keep-note", "good", "Saved as a take of ", named(title(command)), ".");
    } catch (error) {
      utterance.kept = $("keep").hidden = false;
      note("keep-note", "bad", `Not saved: ${error.message}`);
    }
  };
  $("keep-as").replaceChildren(...[...commands].map((command) =>
    el("button", { type: "button", onclick: () => keep(command) }, named(title(command)))));
  $("keep").hidden = best === null || Boolean(utterance.kept);
  note("keep-note", "");
}

async function showPicture(utterance) {
  const { start_s, end_s, snr_db } = utterance.result;
  const found = start_s !== null;
  const [start, end] = [start_s - utterance.offset_s, end_s - utterance.offset_s].map((time) => Math.max(0, time));
  for (const id of ["spectrogram", "portrait"]) heatmap($(id), []); // Never the last one's beside this verdict.
  $("speech").hidden = true;
  $("endpoints").textContent = "drawing…";
  utterance.picture ??= json("POST", "picture", { query: found ? { start_s: start, end_s: end } : {}, body: utterance.wav });
  const { duration_s, spectrogram, portrait } = await utterance.picture;
  if (utterance !== shown) return;
  heatmap($("spectrogram"), spectrogram);
  heatmap($("portrait"), portrait);
  $("speech").hidden = !found;
  Object.assign($("speech").style, { left: `${(100 * start) / duration_s}%`, width: `${(100 * (end - start)) / duration_s}%` });
  const level = snr_db === null ? "" : `, SNR ${Math.round(snr_db)} dB`;
  $("endpoints").textContent = found ? `speech from ${start.toFixed(2)} to ${end.toFixed(2)} s${level}` : "no speech";
}

function show(utterance) {
  shown = utterance;
  showVerdict(utterance.result);
  showVotes(utterance.result);
  showKeep(utterance);
  refill($("recent"), recent.map((each) => {
    const { command, confidence } = each.result;
    const attributes = { type: "button", "aria-current": each === shown, onclick: () => show(each) };
    return el("li", {}, el("button", attributes, named(command ?? "Say again"), badge(command === null ? "warn" : "good", percent(confidence))));
  }));
  return showPicture(utterance);
}

function hear(result, wav, offset_s = 0) {
  recent = [{ result, wav, offset_s }, ...recent].slice(0, RECENT);
  return show(recent[0]);
}

const fail = (message) => verdict("bad", "Error", "No result", message);

function showListening(listening) {
  $("listen").setAttribute("aria-pressed", listening);
  $("listen").textContent = listening ? "Stop listening" : "Listen continuously";
  $("talk").disabled = listening || !vocabulary.info;
}

function stopListening() {
  stream?.close();
  stream = null;
  showListening(false);
}

async function listen() {
  const microphone = await openMicrophone();
  if (stream) return;
  const { rate } = microphone;
  const mine = (stream = socket(path("/listen"), { rate_hz: rate }));
  let first = null; // The microphone's sample at which the stream began.
  showListening(true);
  verdict("", "Listening", "Say a command");
  microphone.onblock = (block) => {
    if (mine.readyState !== WebSocket.OPEN) return;
    first ??= microphone.heard - block.length;
    mine.send(block);
  };
  mine.onmessage = ({ data }) => {
    const result = JSON.parse(data);
    if (result.error) return fail(result.error.message);
    const offset_s = Math.max(0, result.start_s - MARGIN_S);
    const sample = (time_s) => first + Math.round(time_s * rate);
    return hear(result, microphone.wav(sample(offset_s), sample((result.end_s ?? result.emitted_s) + MARGIN_S)), offset_s);
  };
  mine.onclose = ({ reason }) => {
    if (stream !== mine) return;
    stopListening();
    if (!reason) fail("The connection to the gateway was lost."); // With a reason, an error came first.
  };
}

holdToRecord($("talk"), (wav) => json("POST", path("/recognize"), { query: { live: true }, body: wav })
  .then((result) => hear(result, wav), (error) => fail(error.message)));
$("listen").onclick = () => (stream ? stopListening() : listen());
addEventListener("microphoneclosed", stopListening);
addEventListener("vocabularychosen", () => {
  stopListening();
  recent = [];
  $("recent").replaceChildren();
  $("keep").hidden = true;
});
addEventListener("vocabulary", () => {
  $("listen").disabled = !vocabulary.info;
  showListening(Boolean(stream));
  if (!vocabulary.info) verdict("", "Nothing to hear", "Teach a command first");
  else if (!recent.length && !stream) verdict("", "Ready", "Say a command");
});
