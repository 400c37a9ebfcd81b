// The frame round every view: navigation, the choice of vocabulary, and whatever is wrong.

import { forgetToken, offerToken } from "../api.js";
import { change, saveAgain } from "../changes.js";
import { h } from "../dom.js";
import { ask, dialog, notice } from "../feedback.js";
import { href, select, state, update } from "../store.js";
import { refresh } from "../sync.js";
import { count, quoted, sentence } from "../text.js";
import { own } from "../vocabulary.js";
import { button, card, field, form, hint, note } from "../widgets.js";
import * as evaluate from "./evaluate.js";
import * as history from "./history.js";
import * as sentences from "./sentences.js";
import * as settings from "./settings.js";
import * as teach from "./teach.js";
import * as tryOut from "./try.js";
import * as watch from "./watch.js";

/** A view exports `label` and `render`, and may export `load` and `needsNoVocabulary`. */
const VIEWS = { teach, sentences, try: tryOut, evaluate, history, watch, settings };

const selectedView = () => own(VIEWS, state.selection.view) ?? teach;

export async function load({ vocab }) {
  const view = selectedView();
  return state.vocabulary || view.needsNoVocabulary ? view.load?.(vocab) : undefined;
}

function askForVocabulary() {
  ask("New vocabulary", {
    body: () => field("Name", { name: "name", required: true }),
    verb: "Create",
    async action(query) {
      const { name } = await change("POST", "vocabularies", { query });
      select({ view: "teach", vocab: name });
    },
  });
}

function picker() {
  const { names, selection: { vocab = "" } } = state;
  return h("div", { class: "picker" },
    h("label", { for: "vocab" }, "Vocabulary"),
    h("select", { id: "vocab", dir: "auto", value: vocab, onchange: ({ target }) => select({ vocab: target.value }) },
      [...new Set([...names, vocab])].map((name) => h("option", { key: name, value: name }, name || "None yet"))),
    button("New", askForVocabulary, { "aria-label": "New vocabulary" }));
}

const navigation = () =>
  h("nav", { "aria-label": "Views" }, Object.entries(VIEWS).map(([name, view]) =>
    h("a", { href: href({ view: name }), "aria-current": view === selectedView() && "page" }, view.label)));

function unlockForm() {
  const unlock = ({ token }) => {
    offerToken(token);
    return refresh();
  };
  return h("div", { class: "narrow" }, card("This console needs its token",
    h("p", null, "Open the link that ", h("code", null, "sayagain up"), " printed, or paste what ",
      h("code", null, "sayagain token"), " prints."),
    form(unlock, { class: "row bottom" },
      field("Token", { name: "token", type: "password", required: true, mount: (input) => input.focus() }),
      h("button", { class: "primary" }, "Unlock")),
    state.locked && note("bad", state.locked, { role: "alert" })));
}

function noVocabulary() {
  const { vocab } = state.selection;
  return h("div", { class: "narrow" }, vocab
    ? card(`There is no vocabulary ${quoted(vocab)}`,
      hint("It was renamed or deleted. Choose another above, or restore it under Settings."))
    : card("There is no vocabulary yet", h("a", { href: href({ view: "teach" }) }, "Teach a first command")));
}

function content() {
  const view = selectedView();
  if (state.locked !== null) return unlockForm();
  if (state.vocabulary === undefined) return !state.outage && hint("Loading…");
  if (!state.vocabulary && !view.needsNoVocabulary) return noVocabulary();
  const key = `${view.label} ${state.selection.vocab}`;
  return h("section", { key, "aria-label": view.label }, view.render(state.vocabulary, state.detail));
}

const unsavedTakes = () =>
  h("div", { id: "unsaved", class: "note warn row" },
    h("p", null, `${count(state.unsaved.flatMap(({ files }) => files).length, "take")} could not be saved yet.`),
    button("Save again", saveAgain),
    button("Discard", () => update({ unsaved: [] })));

export function page() {
  const unlocked = state.locked === null;
  const problem = state.outage ?? state.detailError;
  return [
    h("header", null,
      h("h1", null, h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }), "sayagain"),
      unlocked && [navigation(), picker()]),
    h("main", null,
      unlocked && problem && note("bad", sentence(problem), { id: "problem", role: "alert" }),
      state.unsaved.length > 0 && unsavedTakes(),
      content()),
    h("footer", null,
      h("a", { href: "docs" }, "API reference"),
      unlocked && button("Forget the token", forgetToken, { class: "quiet" })),
    notice(),
    dialog(),
  ];
}
