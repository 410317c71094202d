// What the views have in common.

import { h, hintAtScrolling, slot } from "../dom.js";
import { keepOpen, keepScroll } from "../memory.js";
import { source } from "../source.js";
import { said, t, term } from "../words.js";

const TONES = {
  solved: "good",
  running: "accent",
  unclean: "warn",
  fault: "warn",
  faults_remain: "warn",
  interrupted: "warn",
  unsolved: "bad",
  gave_up: "bad",
  out_of_steps: "bad",
};

/** The latest answer, kept because the dashboard may have closed when a view is rebuilt. */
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
  return [hintAtScrolling(h("h1", title), t("scroll_for_more")), row];
}

export function figure(name, value, note) {
  return h("div.card", h("h3", name), h("b", value), h("span.quiet", note));
}

/** A link to a run, or just the text if the run cannot be opened. */
export function runLink(id, text, step) {
  return id ? h("a", { href: source.address("run", id, step) }, text) : h("span", text);
}

export function versions(byName) {
  const known = Object.entries(byName).filter(([, version]) => version);
  return (
    known.length > 0 &&
    h(
      "p.facts",
      known.map((each) => h("span", each.join(" "))),
    )
  );
}

/** Settings as they would be typed. Those that are off are left out. */
export function flags(settings) {
  return Object.entries(settings)
    .filter(([, value]) => value !== null && value !== false)
    .map(([name, value]) => flagName(name) + (value === true ? "" : ` ${value}`));
}

export const flagName = (name) => `--${name.replaceAll("_", "-")}`;

/** A list that is made when it is first opened, since it may hold thousands. */
export function foldedList(title, items, line, key, open) {
  const details = keepOpen(h("details", h("summary", title)), key, open);
  details.firstChild.dataset.name = key.join();
  details.ontoggle = () => {
    if (details.open && details.children.length < 2) details.append(h("ul", items.map(line)));
  };
  details.ontoggle();
  return details;
}

/** A table that scrolls sideways, and keeps its place under `key`. */
export function wide(key, table) {
  const node = h("div.wide", table);
  queueMicrotask(keepScroll(node, key));
  return node;
}

/** A view of one answer, built anew whenever that changes. `titleOf` names it for the tab. */
export function fetched(name, query, titleOf, build) {
  const node = slot("main.sheet");
  const key = JSON.stringify([name, query.id, query.other]);
  const scrollBack = keepScroll(node, key);
  const known = () => (latest?.key === key ? latest.answer : null);

  function show() {
    const answer = known();
    node.show(answer, () => (answer.problem ? failure(answer.problem) : build(answer)));
    scrollBack();
  }

  async function refresh() {
    try {
      const answer = await source.get(name, query);
      if (!node.isConnected) return;
      latest = { key, answer };
      show();
    } catch (error) {
      if (!known()) node.show(error.message, () => failure(error.message));
    }
  }
  if (known()) queueMicrotask(show);
  const title = () => (known() && !known().problem ? titleOf(known()) : "");
  return { node, refresh, title, update() {}, settled: () => true };
}

function failure(problem) {
  return h("p.note.bad", said(problem));
}
