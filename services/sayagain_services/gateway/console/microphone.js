// The microphone: its level, its last half minute, and a button that records while it is held.

const KEPT_S = 30;
const LEAD_S = 0.3; // People start to speak as they press...
const TAIL_S = 0.15; // ...and let go as they finish.
const TAP_MS = 300; // A shorter press records until the next one, for those who cannot hold a button.
const LONGEST_S = 10;
const METER_RANGE_DB = 60;

class Microphone {
  heard = 0; // samples so far
  onblock = null;
  #blocks = [];

  constructor(stream, context) {
    Object.assign(this, { stream, context, rate: context.sampleRate });
    const tap = new AudioWorkletNode(context, "tap", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    tap.port.onmessage = ({ data }) => this.#hear(data);
    context.createMediaStreamSource(stream).connect(tap);
  }

  #hear(block) {
    if (this.context.state === "closed") return;
    this.#blocks.push({ at: this.heard, block });
    this.heard += block.length;
    if (this.heard - this.#blocks[0].at > KEPT_S * this.rate) this.#blocks.shift();
    showLevel(block.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0) / 32767);
    this.onblock?.(block);
  }

  /** What is still kept between two sample numbers, as a WAV file. */
  wav(from, to = this.heard) {
    const parts = this.#blocks.map(({ at, block }) => block.subarray(Math.max(0, from - at), Math.max(0, to - at)));
    const size = parts.reduce((sum, part) => sum + part.byteLength, 0);
    const u32 = (...values) => Uint32Array.from(values);
    const u16 = (...values) => Uint16Array.from(values);
    const format = [u32(16), u16(1, 1), u32(this.rate, this.rate * 2), u16(2, 16)];
    return new Blob(["RIFF", u32(36 + size), "WAVEfmt ", ...format, "data", u32(size), ...parts], { type: "audio/wav" });
  }
}

function showLevel(peak) {
  for (const meter of document.querySelectorAll(".level")) {
    meter.style.setProperty("--level", Math.max(0, 1 + (20 * Math.log10(peak)) / METER_RANGE_DB));
    meter.classList.toggle("bad", peak > 0.99);
  }
}

async function connect() {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers give the microphone only to localhost and HTTPS pages: set SAYAGAIN_TLS_CERT.");
  }
  // The recognizers model the noise themselves, and the browser's clean-up would distort the speech.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone did not open (${error.message}). Plug one in and allow this page to use it.`);
  });
  stream.getTracks()[0].onended = closeMicrophone;
  const context = new AudioContext();
  await context.audioWorklet.addModule(new URL("tap.js", import.meta.url));
  return new Microphone(stream, context);
}

let opening = null;

export function openMicrophone() {
  return (opening ??= connect().catch((error) => {
    opening = null;
    throw error;
  }));
}

export async function closeMicrophone() {
  const closing = opening;
  opening = null;
  dispatchEvent(new Event("microphoneclosed"));
  const microphone = await closing;
  for (const track of microphone?.stream.getTracks() ?? []) track.stop();
  await microphone?.context.close();
  showLevel(0);
}

/** Record while `button` or the space bar is held, or between two taps; then call `done` with a WAV file. */
export function holdToRecord(button, done) {
  const label = button.textContent;
  let recording = null;

  function show(state) {
    clearTimeout(recording?.limit);
    recording = state;
    button.setAttribute("aria-pressed", Boolean(state));
    button.textContent = state ? "Recording…" : label;
  }

  async function press() {
    if (recording) return stop();
    const started = { pressedAt: performance.now(), limit: setTimeout(stop, LONGEST_S * 1000) };
    show(started);
    try {
      started.microphone = await openMicrophone();
      started.from = started.microphone.heard - Math.round(LEAD_S * started.microphone.rate);
    } catch (error) {
      show(null);
      throw error;
    }
  }

  function release() {
    if (recording && performance.now() - recording.pressedAt > TAP_MS) stop();
  }

  function stop() {
    const { microphone, from } = recording;
    show(null);
    // There is no microphone yet if the browser was still asking for permission.
    if (microphone) setTimeout(() => done(microphone.wav(from)), TAIL_S * 1000);
  }

  /** Enter or space on the button, or space where it has no other meaning. */
  function isOurs({ key, target }) {
    if (!button.offsetParent || button.disabled) return false;
    if (target === button) return key === " " || key === "Enter";
    return key === " " && !target.closest("button, input, select");
  }

  show(null);
  button.onpointerdown = (event) => {
    if (event.button !== 0 || button.disabled) return;
    button.setPointerCapture(event.pointerId);
    press();
  };
  button.onpointerup = button.onpointercancel = release;
  button.oncontextmenu = (event) => event.preventDefault(); // A long touch would open it.
  button.onclick = (event) => event.detail === 0 && press(); // Screen readers and switches only click.
  for (const [type, action] of [["keydown", press], ["keyup", release]]) {
    addEventListener(type, (event) => {
      if (!isOurs(event)) return;
      event.preventDefault();
      if (!event.repeat) action();
    });
  }
  addEventListener("microphoneclosed", () => show(null));
}
