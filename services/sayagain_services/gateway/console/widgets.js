// The small parts that views share.

import { h } from "./dom.js";
import { state } from "./store.js";
import { percent, sentence } from "./text.js";
import { canRecognize, commandNames, title } from "./vocabulary.js";

/** A user's name for something, isolated so that a right-to-left one cannot reorder its neighbours. */
export const named = (name) => h("bdi", null, name);

export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);
export const note = (tone, text, props) => h("p", { class: `note ${tone}`, ...props }, text);
export const hint = (...text) => h("p", { class: "hint" }, text);
export const button = (label, onclick, props) => h("button", { type: "button", onclick, ...props }, label);
export const card = (heading, ...children) => h("div", { class: "card" }, h("h2", null, heading), children);
export const progress = (label, value) => h("progress", { "aria-label": label, max: 1, value });

export const field = (label, props) =>
  h("label", { class: "field" }, h("span", null, label), h("input", { autocomplete: "off", dir: "auto", ...props }));

export const checkbox = (label, props) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", ...props }), h("span", null, label));

export const percentField = (label, props) =>
  field(label, { name: "percent", type: "number", min: 0, max: 100, step: "any", ...props });

/** A form that hands its fields' values to `action`. */
export function form(action, props, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    return action(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h("form", { ...props, onsubmit }, children);
}

/** The blank choice comes first: if the chosen command is deleted meanwhile, no other takes its place. */
export const commandField = (label, { names = commandNames(), ...props }) =>
  h("label", { class: "field" }, h("span", null, label),
    h("select", { name: "command", dir: "auto", ...props },
      h("option", { value: "" }, "Choose a command"),
      names.map((name) => h("option", { key: name, value: name }, title(name)))));

/** Each row starts with its heading. The cells after the first `nText` are numbers. */
export function table(caption, headings, rows, nText = 1) {
  const align = (column) => (column < nText ? undefined : "number");
  const cell = (content, column) =>
    h(column ? "td" : "th", { scope: !column && "row", class: align(column) }, content);
  return h("table", { "aria-label": caption },
    h("thead", null, h("tr", null, headings.map((text, column) => h("th", { class: align(column) }, text)))),
    h("tbody", null, rows.map((row) => h("tr", null, row.map(cell)))));
}

export const slotList = (slots) =>
  Object.keys(slots).length > 0 && h("span", { class: "slots" },
    Object.entries(slots).map(([slot, value]) => h("span", null, named(slot), " ", h("b", null, named(value)))));

/** What became of an utterance, in one line. */
export function outcome({ command, best, reason, error, slots }) {
  if (command !== null) return [h("b", null, named(command)), " ", slotList(slots)];
  const why = badge(error ? "bad" : "warn", (error?.code ?? reason).replaceAll("_", " "));
  return [why, best !== null && reason !== "no_speech" && h("span", { class: "hint" }, " closest: ", named(best))];
}

function readinessInWords() {
  const { vocabulary, training, outage } = state;
  if (outage) return ["bad", "Not known, because sayagain does not answer."];
  if (!canRecognize()) return ["", "Nothing to recognize yet. Record a command."];
  if (vocabulary.trained) return ["good", "Ready."];
  if (training?.error) return ["bad", `Training failed. ${sentence(training.error.message)}`];
  if (!vocabulary.usable && vocabulary.problems.length) return ["bad", `Not ready. ${sentence(vocabulary.problems[0])}`];
  if (vocabulary.usable) return ["good", "Ready to try, and still improving.", training?.share];
  return ["warn", "Learning your changes…", training?.share];
}

export function readiness() {
  const [tone, text, share] = readinessInWords();
  return h("p", { id: "readiness", class: `lamp ${tone}` },
    h("span", { role: "status" }, text),
    share > 0 && h("span", { class: "hint" }, percent(share)));
}
