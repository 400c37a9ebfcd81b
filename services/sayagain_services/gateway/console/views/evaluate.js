// Evaluate: test the vocabulary on its own takes, and go from a doubtful take to playing or replacing it.

import { json, pathOf } from "../api.js";
import { play, takeSound } from "../audio/player.js";
import { change } from "../changes.js";
import { h } from "../dom.js";
import { href } from "../store.js";
import { count, dateAndTime, quoted, sentence } from "../text.js";
import { canRecognize, commandNames, own, takesOf, title } from "../vocabulary.js";
import { badge, button, card, hint, named, note, progress, table } from "../widgets.js";

export const label = "Evaluate";

export const load = (vocab) => json("GET", pathOf(vocab, "/evaluation"));

const commandLink = (command) =>
  commandNames().includes(command)
    ? h("a", { href: href({ view: "teach", command }) }, named(title(command)))
    : named(command);

function scores(caption, heading, conditions, rows, name = (key) => key) {
  const cells = Object.entries(rows).map(([key, row]) => [name(key), ...row.map((each) => `${Math.round(each ?? 0)}%`)]);
  return cells.length > 0 && table(caption, [heading, ...conditions], cells);
}

function suspect(vocab, { command, take, doubts }) {
  const index = takesOf(command).findIndex(({ id }) => id === take);
  const name = `take ${index + 1} of ${command}`;
  return index >= 0 && h("li", { key: take },
    h("div", { class: "grow" },
      h("b", null, named(title(command)), `, take ${index + 1}`),
      hint(doubts.map(sentence).join(" "))),
    h("div", { class: "row" },
      button("Play", () => play(takeSound(vocab, command, take)), { "aria-label": `Play ${name}` }),
      h("a", { class: "button", href: href({ view: "teach", command, replace: take }), "aria-label": `Replace ${name}` },
        "Replace")));
}

function findings(vocab, { weak, suspects, confusions, untested }) {
  const doubtful = suspects.map((each) => suspect(vocab, each)).filter(Boolean);
  const weakOnes = Object.entries(weak).map(([command, why]) =>
    h("li", null,
      h("div", { class: "grow" }, h("b", null, commandLink(command)), " ", badge("warn", "weak"), hint(sentence(why)))));
  return card("What to improve",
    !weakOnes.length && !doubtful.length && note("good", "No command is weak, and no take is in doubt."),
    weakOnes.length > 0 && h("ul", { id: "weak", class: "list" }, weakOnes),
    doubtful.length > 0 && [h("h3", null, "Takes to listen to"), h("ul", { id: "suspects", class: "list" }, doubtful)],
    confusions.length > 0 && table("Confusions", ["Said", "Taken for", "Times"],
      confusions.map(([said, taken, times]) => [named(title(said)), named(title(taken)), times]), 2),
    untested.length > 0 && hint(`Too few takes to test: ${untested.map(quoted).join(", ")}.`));
}

function report(vocab, summary) {
  const { conditions, outcomes, sentences, by_command, accuracy, weak } = summary;
  const command = (name) => [commandLink(name), own(weak, name) && [" ", badge("warn", "weak")]];
  return h("div", { class: "halves" },
    h("div", { class: "stack" },
      findings(vocab, summary),
      card("How often each voter is right", scores("Voters", "Voter", conditions, accuracy))),
    h("div", { class: "stack" },
      card("What you would get", scores("Outcomes", "Outcome", conditions, { ...outcomes, ...sentences })),
      card("Accepted and right, by command", scores("Commands", "Command", conditions, by_command, command))));
}

function status({ state, doing, share, error, summary, outdated, started_at }) {
  if (state === "running") return [progress("Evaluation", share), hint(sentence(doing))];
  if (error) return note("bad", sentence(error.message));
  return [
    hint(`Tested ${count(summary.tested, "take")} on ${dateAndTime(started_at)}. Noise: ${summary.noise}.`),
    outdated && note("warn", "The takes or the settings have changed since. Evaluate again."),
  ];
}

export function render({ name }, evaluation) {
  const running = evaluation?.state === "running";
  const start = () => change("POST", pathOf(name, "/evaluation"));
  return h("div", { class: "stack" },
    h("div", { class: "card" },
      h("div", { class: "row spread wrap" },
        h("div", { class: "grow" },
          h("h2", null, "How well will it work?"),
          hint("Each take is held out in turn, mixed with noise, and recognized by a model trained on the others.")),
        button(running ? "Evaluating…" : "Evaluate", start, { class: "primary", disabled: running || !canRecognize() })),
      h("div", { id: "evaluation", class: "stack", role: "status" }, evaluation && status(evaluation))),
    evaluation?.summary && report(name, evaluation.summary));
}
