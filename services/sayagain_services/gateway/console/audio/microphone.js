// The microphone: opening and closing it, its level, and the last minute that it heard.

import { h } from "../dom.js";
import { state, update } from "../store.js";
import { button } from "../widgets.js";

const KEPT_S = 60;
const METER_RANGE_DB = 60;

const REFUSALS = {
  NotAllowedError: "the browser may not use the microphone: allow it beside the address bar, then try again",
  NotFoundError: "there is no microphone: plug one in, then try again",
};

/** Fires "block" with each piece of 16-bit PCM as its `detail`, and "close" once. */
class Microphone extends EventTarget {
  heard = 0; // samples so far
  closed = false;
  unplugged = false;
  #blocks = [];
  #stream;
  #context = new AudioContext();

  get rate() {
    return this.#context.sampleRate;
  }

  /** Resolves once sound is coming in, which can be long after the browser has said yes. */
  async open() {
    this.#context.resume(); // Safari allows this only during the user's press.
    if (!navigator.mediaDevices) {
      throw new Error("browsers give the microphone only to localhost and to HTTPS pages: set SAYAGAIN_TLS_CERT");
    }
    // The recognizers model the noise themselves, and the browser's clean-up would distort the speech.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    this.#stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
      throw new Error(REFUSALS[error.name] ?? `the microphone did not open (${error.message})`);
    });
    if (this.closed) return this.#stopTracks();
    this.#stream.getTracks()[0].addEventListener("ended", () => {
      this.unplugged = true;
      this.close();
    });
    await this.#context.audioWorklet.addModule(new URL("tap.js", import.meta.url));
    const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    const tap = new AudioWorkletNode(this.#context, "tap", options);
    tap.port.onmessage = ({ data }) => this.#hear(data);
    this.#context.createMediaStreamSource(this.#stream).connect(tap);
    this.#context.resume();
    await new Promise((resolve) => this.addEventListener("block", resolve, { once: true }));
    update({ microphoneOn: true });
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.#stopTracks();
    this.#context.close();
    showLevel(0);
    update({ microphoneOn: false });
    this.dispatchEvent(new Event("close"));
  }

  /** The blocks that are still kept between two sample numbers. */
  blocks(from, to = this.heard) {
    return this.#blocks
      .map(({ at, block }) => block.subarray(Math.max(0, from - at), Math.max(0, to - at)))
      .filter((block) => block.length);
  }

  wav(from, to) {
    const parts = this.blocks(from, to);
    const size = parts.reduce((sum, part) => sum + part.byteLength, 0);
    const u32 = (...values) => Uint32Array.from(values);
    const u16 = (...values) => Uint16Array.from(values);
    const format = [u32(16), u16(1, 1), u32(this.rate, this.rate * 2), u16(2, 16)];
    return new Blob(["RIFF", u32(36 + size), "WAVEfmt ", ...format, "data", u32(size), ...parts], { type: "audio/wav" });
  }

  #stopTracks() {
    for (const track of this.#stream?.getTracks() ?? []) track.stop();
  }

  #hear(block) {
    if (this.closed) return;
    this.#blocks.push({ at: this.heard, block });
    this.heard += block.length;
    if (this.heard - this.#blocks[0].at > KEPT_S * this.rate) this.#blocks.shift();
    showLevel(block.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0) / 32767);
    this.dispatchEvent(new CustomEvent("block", { detail: block }));
  }
}

/** The level changes 25 times a second, so it goes straight to the meter and not through the store. */
function showLevel(peak) {
  const meter = document.querySelector(".level");
  meter?.style.setProperty("--level", Math.max(0, 1 + (20 * Math.log10(peak)) / METER_RANGE_DB));
  meter?.classList.toggle("bad", peak > 0.99);
}

let current = null;

/** The one microphone, opened if need be. Its `ready` settles once it hears, or has been closed. */
export function useMicrophone() {
  if (current && !current.closed) return current;
  const microphone = (current = new Microphone());
  const { promise, resolve, reject } = Promise.withResolvers();
  microphone.ready = promise;
  microphone.addEventListener("close", resolve);
  microphone.open().then(resolve, (error) => {
    reject(error);
    microphone.close();
  });
  return microphone;
}

export const closeMicrophone = () => current?.close();

export const microphoneStatus = () =>
  h("div", { class: "row microphone" },
    h("span", { id: "microphone", class: `lamp ${state.microphoneOn ? "bad" : ""}` },
      state.microphoneOn ? "Microphone on" : "Microphone off"),
    h("div", { class: "level", "aria-hidden": true }, h("i")),
    button("Turn off", closeMicrophone, { class: "quiet", disabled: !state.microphoneOn }));
