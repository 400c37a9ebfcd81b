// Fetch and play sounds.

import { call, pathOf } from "../api.js";
import { on } from "../store.js";

const KEPT_TAKES = 200;

const takes = new Map(); // A take's id always names the same sound.
let speaker = null;
let playing = null;

/** Resolves to the AudioBuffer of a response or a Blob. */
export const decode = async (file) => new OfflineAudioContext(1, 1, 16000).decodeAudioData(await file.arrayBuffer());

export async function takeSound(vocab, command, id) {
  if (!takes.has(id)) {
    const file = await call("GET", pathOf(vocab, `/takes/${id}`), { query: { command, wav: true } });
    takes.set(id, await decode(file));
    if (takes.size > KEPT_TAKES) takes.delete(takes.keys().next().value);
  }
  return takes.get(id);
}

/** Call this during the user's click, since Safari starts no sound otherwise. `sound` may be a promise. */
export async function play(sound) {
  speaker ??= new AudioContext();
  speaker.resume();
  const buffer = await sound;
  playing?.stop();
  playing = new AudioBufferSourceNode(speaker, { buffer });
  playing.connect(speaker.destination);
  playing.start();
}

on("leave", () => playing?.stop());
