// All that the page shows. Views read `state` as they render and keep no copy; only `update` changes it.

/** What is forgotten when another vocabulary is chosen. */
const OF_VOCABULARY = {
  vocabulary: undefined, // Undefined until it has loaded, and null if there is none of that name.
  training: null,
  utterances: [], // Heard in Try, the newest first.
  skipped: 0, // Lines of the recording script.
};

/** What is forgotten when another view or vocabulary is chosen. */
const OF_VIEW = {
  detail: undefined, // What the view's `load` fetched.
  detailError: null,
  verdict: null, // Try's last outcome: { pending }, { failure } or { utterance }.
  inspected: null, // The utterance whose votes are shown.
  acting: false, // Try's commands reach the outlets.
  results: [], // Seen in Watch, the newest first.
};

export const state = {
  ...OF_VOCABULARY,
  ...OF_VIEW,
  selection: {}, // { view, vocab, command, replace }, as the address has them.
  names: [],
  advice: {}, // The sentence for each reason and warning.
  outage: null, // Why the gateway's state cannot be had.
  locked: null, // Why a token is needed.
  notice: null,
  dialog: null,
  microphoneOn: false,
  recorder: null, // { phase: "opening" | "held" | "latched" | "closing", target }
  listening: null, // "opening", "on" or "finishing"
  speaker: localStorage.getItem("speaker") ?? "",
  saving: 0, // Takes on their way to the gateway.
  unsaved: [], // Takes that did not reach it.
  drafts: new Map(), // For each vocabulary, sentences that are not saved: { text, check }.
};

const store = new EventTarget();
let renderIsDue = false;

/** Call `listener` after a "change" of the state, and just before the user "leave"s a view or vocabulary. */
export const on = (type, listener) => store.addEventListener(type, listener);

export function update(changes) {
  Object.assign(state, changes);
  if (renderIsDue) return;
  renderIsDue = true;
  queueMicrotask(() => {
    renderIsDue = false;
    store.dispatchEvent(new Event("change"));
  });
}

/** The address of a selection. It keeps the present view and vocabulary, unless `changes` has others. */
export function href(changes) {
  const { view, vocab, command } = state.selection;
  const kept = "vocab" in changes && changes.vocab !== vocab ? { view } : { view, vocab, command };
  const { view: path, ...query } = { ...kept, ...changes };
  return `#${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
}

export function select(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href(changes));
  readAddress();
}

export function readAddress() {
  const [view, query] = location.hash.slice(1).split("?");
  const selection = { ...Object.fromEntries(new URLSearchParams(query)), view: view || "teach" };
  const otherVocabulary = selection.vocab !== state.selection.vocab;
  if (otherVocabulary || selection.view !== state.selection.view) {
    store.dispatchEvent(new Event("leave"));
    update({ ...OF_VIEW, ...(otherVocabulary && OF_VOCABULARY) });
  }
  if (selection.vocab) localStorage.setItem("vocab", selection.vocab);
  update({ selection, notice: state.notice?.undo ? state.notice : null });
}
