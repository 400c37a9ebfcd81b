// Start the console: the address fills the store, the gateway keeps it up to date, and the views draw it.

import { offerToken } from "./api.js";
import { closeMicrophone } from "./audio/microphone.js";
import { patch } from "./dom.js";
import { notify } from "./feedback.js";
import { on, readAddress, state } from "./store.js";
import { refresh, startSync } from "./sync.js";
import { load, page } from "./views/page.js";

/** The link that `sayagain up` prints ends in `#token=...`, which must not stay in the address bar. */
function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) {
    history.replaceState(null, "", location.pathname);
    offerToken(token);
    queueMicrotask(refresh);
  }
  readAddress();
}

addEventListener("hashchange", followLink);
addEventListener("unhandledrejection", (event) => {
  notify("bad", event.reason.message);
  if (event.reason.name === "Error") event.preventDefault(); // Thrown on purpose. Any other kind is a bug to log.
});
addEventListener("beforeunload", (event) => {
  if (state.recorder || state.saving || state.unsaved.length || state.drafts.size) event.preventDefault();
});
// A file that is dropped beside its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

on("change", () => {
  patch(document.body, page());
  // Another client may delete what was being recorded for. The microphone is never open without its lamp.
  if (state.microphoneOn && !document.getElementById("microphone")) closeMicrophone();
});
followLink();
startSync(load);
