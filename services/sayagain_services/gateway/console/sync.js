// Keep the store in step with the gateway. Asking every second also shows when the gateway has hung.

import { json } from "./api.js";
import { on, select, state, update } from "./store.js";
import { commandNames } from "./vocabulary.js";

export const POLL_MS = 1000;
const PATIENCE_MS = 5000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let visit = 0; // Counts changes of view and vocabulary.
let loadDetail = null;

/** Make a function that stores what `load` fetches, unless a newer answer or another selection came first. */
function loader(load, describeFailure) {
  let asked = 0;
  let stored = 0;
  return async () => {
    const [turn, during] = [++asked, visit];
    const changes = await load().catch(describeFailure);
    if (turn < stored || during !== visit) return;
    stored = turn;
    update(changes);
  };
}

const refreshOverview = loader(
  async () => {
    const options = { query: { vocab: state.selection.vocab }, timeoutMs: PATIENCE_MS };
    const overview = await json("GET", "overview", options);
    const advice = state.advice.no_speech ? state.advice : await json("GET", "advice", options);
    return { ...overview, advice, outage: null, locked: null };
  },
  (error) => ({ outage: error.code === "unauthorized" ? null : error.message }),
);

const refreshDetail = loader(
  async () => ({ detail: await loadDetail(state.selection), detailError: null }),
  (error) => ({ detailError: error.message }),
);

/** An empty selection is filled in once. After that only the user moves it, so no take can go astray. */
function fillSelection() {
  const { selection, names, vocabulary } = state;
  if (!selection.vocab && vocabulary === null && names.length) {
    const last = localStorage.getItem("vocab");
    select({ vocab: names.includes(last) ? last : names[0] }, { replace: true });
  } else if (vocabulary && !selection.command && commandNames().length) {
    select({ command: commandNames()[0] }, { replace: true });
  }
}

/** Resolves once the state is no older than this call. */
export async function refresh() {
  await refreshOverview();
  await refreshDetail();
}

async function poll(step) {
  while (true) {
    if (!document.hidden) await step();
    await sleep(POLL_MS);
  }
}

/** `load` fetches whatever else the selected view shows. */
export function startSync(load) {
  loadDetail = load;
  on("change", fillSelection);
  on("leave", () => {
    visit++;
    queueMicrotask(refresh);
  });
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  poll(refreshOverview);
  poll(refreshDetail);
}
