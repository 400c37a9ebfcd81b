// A button that records while it or the space bar is held, or from one short press to the next.

import { h } from "../dom.js";
import { notify } from "../feedback.js";
import { on, state, update } from "../store.js";
import { sleep } from "../sync.js";
import { closeMicrophone, microphoneStatus, useMicrophone } from "./microphone.js";
import { holdsSpeech, startsInSpeech } from "./speech.js";

const LEAD_S = 0.3; // People start to speak as they press...
const TAIL_MS = 150; // ...and let go as they finish.
const TAP_MS = 300; // A shorter press records until the next one...
const SLOW_TAP_MS = 1000; // ...and so does one up to this long with no speech in it, as a switch gives.
const STALE_TAP_MS = 3000; // The browser was asking for permission, and nobody expects that tap to count still.
const LONGEST_MS = 15_000;
const IDLE_MS = 60_000; // The microphone stays open between takes, but not for ever.

const LABELS = {
  opening: "Wait: opening the microphone…",
  held: "Recording…",
  latched: "Recording… Press to stop",
  closing: "Recording…",
};

let recording = null;
let idle = null;

/** What it is for is settled at the press, so nothing that the user chooses meanwhile can redirect it. */
class Recording {
  #pressedAt = performance.now();
  #held;
  #from = null; // The microphone's sample at which it starts. Null until the microphone hears.
  #microphone = useMicrophone();
  #ended = new AbortController();

  constructor({ target, done }, held) {
    Object.assign(this, { target, done });
    this.#held = held;
  }

  async start() {
    const microphone = this.#microphone;
    this.#show("opening");
    await microphone.ready.finally(() => microphone.closed && this.#end());
    if (this.#ended.signal.aborted) return;
    if (!this.#held && performance.now() - this.#pressedAt > STALE_TAP_MS) return this.stop();
    this.#from = microphone.heard - Math.round(LEAD_S * microphone.rate);
    const { signal } = this.#ended;
    microphone.addEventListener("close", () => this.#finish(), { signal });
    AbortSignal.timeout(LONGEST_MS).addEventListener("abort", () => this.stop(), { signal });
    this.#show(this.#held ? "held" : "latched");
  }

  release() {
    if (!this.#held || state.recorder.phase === "closing") return;
    this.#held = false;
    const heldMs = performance.now() - this.#pressedAt;
    const spoke = this.#from !== null && holdsSpeech(this.#microphone.blocks(this.#from));
    if (heldMs > (spoke ? TAP_MS : SLOW_TAP_MS)) this.stop();
    else if (this.#from !== null) this.#show("latched");
  }

  async stop() {
    if (this.#from === null) {
      this.#end();
      return notify("warn", "Nothing was recorded, because the microphone had not opened yet. Press again.");
    }
    this.#show("closing");
    await sleep(TAIL_MS);
    this.#finish();
  }

  #finish() {
    if (this.#ended.signal.aborted) return;
    this.#end();
    const microphone = this.#microphone;
    if (microphone.unplugged) notify("bad", "The microphone was unplugged, so the recording was not used.");
    else if (this.#from < 0 && startsInSpeech(microphone.blocks(0))) {
      notify("warn", "The microphone opened after you had begun, so the recording was not used. Say it again.");
    } else this.done(this.target, microphone.wav(this.#from));
  }

  #show(phase) {
    update({ recorder: { phase, target: this.target } });
  }

  #end() {
    if (this.#ended.signal.aborted) return;
    this.#ended.abort();
    recording = null;
    update({ recorder: null });
    idle = setTimeout(() => state.listening || closeMicrophone(), IDLE_MS);
  }
}

const theButton = () => document.querySelector("#record:enabled");

/** A press that is not `held` is over at once. */
function press(job, held = true) {
  if (recording) return recording.stop();
  clearTimeout(idle);
  update({ notice: null });
  job.begin?.();
  recording = new Recording(job, held);
  return recording.start();
}

/** `job` is { target, begin, done }. `done` is called with the target and a WAV file. */
export function recordButton(label, job, { disabled = false } = {}) {
  const phase = state.recorder?.phase;
  const props = {
    id: "record",
    type: "button",
    class: `talk ${phase ?? ""}`,
    disabled: disabled && !phase,
    "aria-describedby": "record-hint",
    "aria-live": "polite",
    onpress: () => press(job), // Called for the keyboard.
    onpointerdown(event) {
      if (event.button !== 0 || event.currentTarget.disabled) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      return press(job);
    },
    onclick: (event) => event.detail === 0 && press(job, false), // Screen readers and some switches only click.
    oncontextmenu: (event) => event.preventDefault(), // A long touch would open it.
  };
  return h("div", { class: "recorder" },
    h("button", props, LABELS[phase] ?? label),
    microphoneStatus(),
    h("p", { id: "record-hint", class: "hint" },
      "Hold the button or the space bar while you speak, or tap to start and stop."));
}

/** For when the focused control is about to go: the space bar must not land on its neighbour. */
export const focusRecordButton = () => theButton()?.focus({ preventScroll: true });

let clicked = null; // A button that has the focus only because the pointer was on it.

/** Enter or space on the button, or space wherever the user has not tabbed to something that takes it. */
function isOurs({ key, target }) {
  if (!theButton() || state.dialog) return false;
  if (target === theButton()) return key === " " || key === "Enter";
  return key === " " && (target === clicked || !target.closest("button, input, select, textarea"));
}

let keyHeld = null;

addEventListener("pointerdown", ({ target }) => (clicked = target.closest("button")));
addEventListener("keydown", (event) => {
  if (event.key === "Tab") clicked = null;
  if (event.key !== keyHeld && !isOurs(event)) return;
  event.preventDefault();
  if (event.repeat) return;
  keyHeld = event.key;
  theButton()?.onpress();
});
addEventListener("keyup", (event) => {
  if (event.key !== keyHeld) return;
  event.preventDefault();
  keyHeld = null;
  recording?.release();
});
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => keyHeld || recording?.release());
addEventListener("blur", () => {
  keyHeld = null; // Its release will go to another window.
  recording?.release();
});
on("leave", closeMicrophone);
