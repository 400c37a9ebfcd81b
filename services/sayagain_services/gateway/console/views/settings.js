// Settings: strictness, language, speakers, export and import, the vocabulary itself, and undoing removals.

import { call, json, pathOf } from "../api.js";
import { change, configure, confirmRemoval, reportEnrollment, restore } from "../changes.js";
import { h } from "../dom.js";
import { ask, notify } from "../feedback.js";
import { select } from "../store.js";
import { count, dateAndTime, inPercent, quoted } from "../text.js";
import { IGNORE, allTakes, commandNames, thresholdOf } from "../vocabulary.js";
import { button, card, checkbox, field, form, hint, named, percentField } from "../widgets.js";
import { askForThreshold } from "./teach.js";

export const label = "Settings";
export const needsNoVocabulary = true;

export const load = () => json("GET", "removals");

const item = (key, text, about, action) =>
  h("li", { key }, h("div", { class: "grow" }, h("p", null, text), about && hint(about)), action);

function strictness(vocabulary) {
  const { name, settings, intents, word_folders } = vocabulary;
  const save = async ({ percent }) => {
    await configure(name, { min_confidence: percent / 100 });
    notify("good", `A command now needs ${percent}%.`);
  };
  const commands = [...intents, ...commandNames().filter((each) => each !== IGNORE && !word_folders.includes(each))];
  const commandItem = (command) => {
    const threshold = thresholdOf(command);
    const text = threshold === undefined
      ? `${inPercent(settings.min_confidence)}%, as overall`
      : `${inPercent(threshold)}%`;
    const props = { class: threshold === undefined && "quiet", "aria-label": `Strictness of ${command}: ${text}` };
    return item(command, named(command), null, button(text, () => askForThreshold(vocabulary, command), props));
  };
  return card("Strictness",
    hint("A command is accepted only if its confidence is at least this. ",
      "Higher means fewer wrong commands, and more “say again”."),
    form(save, { class: "row bottom" },
      percentField("Overall, in percent", { required: true, value: inPercent(settings.min_confidence) }),
      h("button", { class: "primary" }, "Save")),
    h("ul", { class: "list" }, [...new Set(commands)].map(commandItem)));
}

function language({ name, settings }) {
  const save = async (values) => {
    await configure(name, { language: values.language.trim() });
    notify("good", "Saved the language.");
  };
  return card("Language",
    hint("Typed commands are read in this language, and Home Assistant is told of it. Recorded ones work in any."),
    form(save, { class: "row bottom" },
      field("Language code, such as en or uk", { name: "language", required: true, value: settings.language }),
      h("button", { class: "primary" }, "Save")));
}

function speakers({ name: vocab }) {
  const takesBySpeaker = Map.groupBy(allTakes().filter(({ speaker }) => speaker), ({ speaker }) => speaker);
  const speakerItem = ([speaker, { length: nTakes }]) => {
    const removal = { vocab, rest: "/speakers", query: { speaker }, what: `the takes of ${quoted(speaker)}`, nTakes };
    const props = { class: "bad", "aria-label": `Delete the takes of ${speaker}` };
    return item(speaker, named(speaker), count(nTakes, "take"), button("Delete", () => confirmRemoval(removal), props));
  };
  return card("Speakers", takesBySpeaker.size
    ? h("ul", { id: "speakers", class: "list" }, [...takesBySpeaker].map(speakerItem))
    : hint("No take has a speaker. Name one under Teach before you record."));
}

async function download(vocab, query) {
  const archive = await (await call("GET", pathOf(vocab, "/archive"), { query })).blob();
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(archive), download: `${vocab}.zip` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function exportArchive(vocab) {
  const nLost = allTakes().filter(({ missing }) => missing).length;
  if (!nLost) return download(vocab);
  ask("Export without the lost takes?", {
    body: () => h("p", null, `The archive will lack ${count(nLost, "take")} whose sound is lost.`),
    verb: "Export",
    action: () => download(vocab, { skip_missing: true }),
  });
}

function askToImport(vocab) {
  ask("Import an archive", {
    body: () => [
      field("Archive", { name: "archive", type: "file", accept: ".zip", required: true }),
      field("Into the vocabulary", { name: "into", value: vocab, required: true }),
      checkbox("Replace what is there, and do not merge", { name: "replace" }),
      hint("A merge keeps the vocabulary's own settings. What is replaced can be restored for a day."),
    ],
    verb: "Import",
    async action({ archive, into, replace }) {
      const options = { query: { replace: Boolean(replace) }, body: archive };
      const enrollment = await change("POST", pathOf(into, "/archive"), options);
      select({ vocab: enrollment.vocabulary.name });
      reportEnrollment(enrollment);
    },
  });
}

function askToRename(vocab) {
  ask(`Rename ${quoted(vocab)}`, {
    body: () => [
      field("New name", { name: "to", value: vocab, required: true }),
      hint("Programs, profiles and MQTT topics that use the old name must be changed too."),
    ],
    verb: "Rename",
    async action(query) {
      const { name } = await change("POST", pathOf(vocab, "/rename"), { query });
      select({ vocab: name }, { replace: true });
    },
  });
}

function askToDelete(vocab) {
  const then = () => select({ vocab: null }, { replace: true });
  confirmRemoval({ vocab, rest: "", what: `the vocabulary ${quoted(vocab)}`, nTakes: allTakes().length, then });
}

const vocabularyCard = ({ name, commands }) =>
  card(named(name),
    hint(`${count(Object.keys(commands).length, "command")} and ${count(allTakes().length, "take")}. `,
      "An export holds the recordings."),
    h("div", { class: "row wrap" },
      button("Export", () => exportArchive(name)),
      button("Import", () => askToImport(name)),
      button("Rename", () => askToRename(name)),
      button("Delete", () => askToDelete(name), { class: "bad", "aria-label": "Delete vocabulary" })));

function askToPurge(removals) {
  const vocabs = [...new Set(removals.map(({ vocab }) => vocab))];
  ask("Erase what was deleted?", {
    body: () => h("p", null, `Nothing that was deleted from ${vocabs.map(quoted).join(", ")} can be restored afterwards.`),
    verb: "Erase",
    danger: true,
    action: () => Promise.all(vocabs.map((vocab) => change("DELETE", pathOf(vocab, "/removals")))),
  });
}

function removalList(removals) {
  const removalItem = ({ id, vocab, what, removed_at }) =>
    item(`${vocab}/${id}`, named(what), ["From ", named(vocab), `, ${dateAndTime(removed_at)}`],
      button("Restore", () => restore(vocab, id), { "aria-label": `Restore ${what}` }));
  return card("Recently deleted",
    hint(removals.length ? "Each can be restored for a day." : "Whatever you delete can be restored here for a day."),
    removals.length > 0 && [
      h("ul", { id: "removals", class: "list" }, removals.map(removalItem)),
      h("div", { class: "row end" }, button("Erase all now", () => askToPurge(removals), { class: "quiet bad" })),
    ]);
}

export const render = (vocabulary, removals) =>
  h("div", { class: "halves" },
    h("div", { class: "stack" }, vocabulary
      ? [vocabularyCard(vocabulary), strictness(vocabulary)]
      : card("No vocabulary is chosen", h("div", { class: "row" }, button("Import", () => askToImport(""))))),
    h("div", { class: "stack" },
      vocabulary && [language(vocabulary), speakers(vocabulary)],
      removals && removalList(removals)));
