// The notice that says how an action went, and the dialog that asks before one.

import { h } from "./dom.js";
import { state, update } from "./store.js";
import { sentence } from "./text.js";
import { button, note } from "./widgets.js";

const FADE_MS = 10_000;

/** `undo`, if it is given, becomes a button. Good news with nothing to undo leaves by itself. */
export function notify(tone, text, undo) {
  const notice = { tone, text: sentence(text), undo };
  update({ notice });
  if (tone === "good" && !undo) setTimeout(() => state.notice === notice && update({ notice: null }), FADE_MS);
}

export function notice() {
  const { tone, text, undo } = state.notice ?? {};
  const dismiss = () => update({ notice: null });
  const undoOnce = () => {
    dismiss();
    return undo();
  };
  return h("div", { id: "notice", role: "status" },
    text && h("div", { class: `toast ${tone}` },
      h("p", null, text),
      undo && button("Undo", undoOnce),
      button("×", dismiss, { class: "quiet", "aria-label": "Dismiss" })));
}

/**
 * Open a dialog. `body()` describes its fields, and `action` gets their values. If the action fails,
 * the dialog stays open and says why.
 */
export function ask(heading, { body, verb, action, danger = false }) {
  update({ notice: null, dialog: { heading, body, verb, action, danger, busy: false, error: null } });
}

export function dialog() {
  if (!state.dialog) return null;
  const { heading, body, verb, action, danger, busy, error } = state.dialog;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    const node = event.target.closest("dialog");
    update({ dialog: { ...state.dialog, busy: true, error: null } });
    try {
      await action(Object.fromEntries(new FormData(event.target)));
      node.close();
    } catch (failure) {
      if (!node.open) throw failure;
      update({ dialog: { ...state.dialog, busy: false, error: failure.message } });
    }
  };
  const onclose = () => update({ dialog: null });
  return h("dialog", { "aria-labelledby": "dialog-heading", mount: (node) => node.showModal(), onclose },
    h("form", { class: "stack", onsubmit },
      h("h2", { id: "dialog-heading" }, heading),
      body(),
      error && note("bad", sentence(error), { role: "alert" }),
      h("div", { class: "row end" },
        button("Cancel", (event) => event.target.closest("dialog").close()),
        h("button", { class: danger ? "primary bad" : "primary", "aria-disabled": busy }, busy ? "Working…" : verb))));
}
