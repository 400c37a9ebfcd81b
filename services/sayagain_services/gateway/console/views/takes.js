// A command's takes: see, play, replace, move and delete each.

import { pathOf } from "../api.js";
import { waveform } from "../audio/draw.js";
import { play, takeSound } from "../audio/player.js";
import { focusRecordButton } from "../audio/recorder.js";
import { change, remove } from "../changes.js";
import { h } from "../dom.js";
import { ask, notify } from "../feedback.js";
import { select, state } from "../store.js";
import { dateAndTime, quoted, sentence } from "../text.js";
import { commandNames, takesOf, title } from "../vocabulary.js";
import { badge, button, commandField, hint, named } from "../widgets.js";

const SOURCES = { microphone: "Recorded", history: "From the history", file: "From a file" };

let drawing = Promise.resolve();

/** One at a time, so that a long list leaves the browser's few connections free. */
function drawInTurn(canvas, vocab, { command, id }) {
  const draw = async () => canvas.isConnected && waveform(canvas, (await takeSound(vocab, command, id)).getChannelData(0));
  drawing = drawing.then(draw).catch(() => {}); // The take was just moved or deleted, or Play will say what is wrong.
}

function askToMove(vocab, { command, id }, name) {
  const move = (from, to) => change("POST", pathOf(vocab, `/takes/${id}/move`), { query: { command: from, to } });
  ask(`Move ${name}`, {
    body: () => commandField("Move it to", { names: commandNames().filter((each) => each !== command), required: true }),
    verb: "Move",
    async action({ command: to }) {
      await move(command, to);
      notify("good", `Moved the take to ${quoted(title(to))}.`, () => move(to, command));
    },
  });
}

function takeCard(vocab, take, index) {
  const { id, command, duration_s, warnings, odd, missing, source, speaker, added_at } = take;
  const name = `take ${index + 1}`;
  const replacing = state.selection.replace === id;
  const action = (verb, onclick, props) => button(verb, onclick, { "aria-label": `${verb} ${name}`, ...props });
  const toggleReplacing = () => {
    select({ replace: replacing ? null : id }, { replace: true });
    document.getElementById("record").focus();
  };
  const deleteTake = () => {
    focusRecordButton();
    return remove(vocab, `/takes/${id}`, { command }, `${name} of ${quoted(title(command))}`);
  };
  return h("li", { key: id, class: replacing ? "replacing" : "" },
    h("div", { class: "row wrap" },
      h("h3", null, `Take ${index + 1}`),
      h("span", { class: "hint" }, `${duration_s.toFixed(1)} s`),
      missing && badge("bad", "file lost"),
      [...warnings, odd && "odd"].map((mark) => mark && badge("warn", mark))),
    hint(
      source === "file" && take.name ? ["From ", named(take.name)] : SOURCES[source],
      speaker && [" by ", named(speaker)],
      added_at && `, ${dateAndTime(added_at)}`),
    odd && h("p", { class: "hint warn" }, sentence(odd)),
    !missing &&
      h("canvas", { width: 480, height: 96, "aria-hidden": true, mount: (canvas) => drawInTurn(canvas, vocab, take) }),
    h("div", { class: "actions" },
      action("Play", () => play(takeSound(vocab, command, id)), { disabled: missing }),
      action("Replace", toggleReplacing, { "aria-pressed": replacing }),
      action("Move", () => askToMove(vocab, take, name)),
      action("Delete", deleteTake, { class: "bad" })));
}

export const takeList = (vocab, command) =>
  h("ol", { id: "takes", class: "takes" }, takesOf(command).map((take, index) => takeCard(vocab, take, index)));
