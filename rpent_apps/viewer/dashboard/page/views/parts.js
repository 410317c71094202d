// What the views have in common.

import { get } from "../api.js";
import { h, slot } from "../dom.js";
import { said, term } from "../words.js";

const TONES = {
  solved: "good",
  fault: "warn",
  unsolved: "bad",
  gave_up: "bad",
  out_of_steps: "bad",
};

/** The latest response, kept since the dashboard may be gone when the view is rebuilt. */
let latest;

export const toneOf = (ending) => (Object.hasOwn(TONES, ending) ? TONES[ending] : "idle");

export function endingChip(ending) {
  return h(`span.chip.${toneOf(ending)}`, term(ending));
}

export function heading(title, chip, facts) {
  const row = h(
    "p.facts",
    chip,
    facts.filter(Boolean).map((fact) => h("span", fact)),
  );
  return [h("h1", { title: title ?? "" }, title), row];
}

/** A view of one API response, rebuilt whenever that changes. */
export function fetched(name, query, build) {
  const node = slot("main.sheet");
  const key = JSON.stringify([name, query]);
  const show = ({ answer }) =>
    node.show(answer, () => (answer.problem ? failure(answer.problem) : build(answer)));
  if (latest?.key === key) show(latest);

  async function refresh() {
    try {
      show((latest = { key, answer: await get(name, query) }));
    } catch (error) {
      if (latest?.key !== key) node.show(error.message, () => failure(error.message));
    }
  }
  return { node, refresh, update() {}, settled: () => true };
}

function failure(problem) {
  return h("p.note.bad", said(problem));
}
