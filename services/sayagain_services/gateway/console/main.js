// Switch between the views, and show whatever goes wrong.

import { $, note } from "./dom.js";
import { closeMicrophone } from "./microphone.js";

const VIEWS = ["teach", "try", "watch"];

const complain = (error) => note("problem", "bad", error.message);
addEventListener("unhandledrejection", (event) => {
  if (event.reason.name === "AbortError") event.preventDefault(); // We stopped following something.
  else complain(event.reason);
});
addEventListener("vocabulary", () => note("problem", "bad"));

try {
  // These ask the gateway for something as they load, which may fail.
  const [{ refresh }, { watch }] = await Promise.all(
    ["./vocabulary.js", "./watch.js", "./teach.js", "./try.js"].map((module) => import(module)));

  const route = () => {
    const current = VIEWS.find((view) => location.hash === `#${view}`) ?? VIEWS[0];
    for (const view of VIEWS) {
      $(`view-${view}`).hidden = view !== current;
      document.querySelector(`nav a[href="#${view}"]`).ariaCurrent = view === current ? "page" : null;
    }
    closeMicrophone();
    watch(current === "watch");
    refresh();
  };
  addEventListener("hashchange", route);
  route();
} catch (error) {
  complain(error);
}
