// Continuous listening: the microphone's sound goes out on a WebSocket, and results come back.

import { pathOf, socket } from "../api.js";
import { update } from "../store.js";
import { useMicrophone } from "./microphone.js";

const MARGIN_S = 0.35; // Kept round an utterance, so that as a take it holds some of its noise.
const FINISH_MS = 10_000; // For the last results, after the microphone has closed.

/**
 * Listen until the microphone is closed. `hear` gets each result with its sound, as { result, wav, offset_s }.
 * Resolves after the last result, and rejects if listening ends for any other reason.
 */
export async function listen(vocab, query, hear) {
  const microphone = useMicrophone();
  update({ listening: "opening" });
  try {
    await microphone.ready;
    if (!microphone.closed) await stream(microphone, vocab, query, hear);
    if (microphone.unplugged) throw new Error("the microphone was unplugged");
  } finally {
    microphone.close();
    update({ listening: null });
  }
}

function stream(microphone, vocab, query, hear) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const { rate, heard: first } = microphone;
  const line = socket(pathOf(vocab, "/listen"), { ...query, rate_hz: rate });
  const sample = (time_s) => first + Math.round(time_s * rate);
  const lost = () => reject(new Error("the connection to the gateway was lost"));
  const ended = new AbortController();
  const { signal } = ended;

  line.onopen = () => {
    if (microphone.closed) return line.send("end");
    for (const block of microphone.blocks(first)) line.send(block);
    microphone.addEventListener("block", ({ detail }) => line.send(detail), { signal });
    update({ listening: "on" });
  };
  microphone.addEventListener("close", () => {
    if (line.readyState === WebSocket.OPEN) line.send("end");
    update({ listening: "finishing" });
    setTimeout(lost, FINISH_MS);
  }, { signal });
  line.onmessage = ({ data }) => {
    const result = JSON.parse(data);
    if (result.error) return reject(new Error(result.error.message));
    const offset_s = Math.max(0, result.start_s - MARGIN_S);
    const end_s = (result.end_s ?? result.emitted_s) + MARGIN_S;
    hear({ result, offset_s, wav: microphone.wav(sample(offset_s), sample(end_s)) });
  };
  line.onclose = ({ code }) => (code === 1000 ? resolve() : lost());
  return promise.finally(() => {
    ended.abort();
    line.close();
  });
}
