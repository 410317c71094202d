// The list of earlier runs, explorations and sweeps.

import { compact, h } from "../dom.js";
import { recall, remember } from "../memory.js";
import { source } from "../source.js";
import { endingChip, fetched, flags, heading } from "../views/parts.js";
import { dateAndTime, percent, said, t, term } from "../words.js";

const PAGE = 100;

/** `above` goes before the list. */
export function libraryView(above) {
  const query = { limit: recall("limit") ?? PAGE };
  const more = () => {
    remember("limit", (query.limit += PAGE));
    view.refresh();
  };
  const view = fetched(
    "library",
    query,
    () => t("earlier_runs"),
    ({ roots, entries, more: hasMore }) => [
      above,
      heading(t("earlier_runs"), null, roots),
      entries.length
        ? h(
            "ul.card.entries",
            entries.map((each) => entry(each, entries)),
          )
        : h("p.note", t("no_runs")),
      hasMore && h("button", { onclick: more }, t("show_more")),
    ],
  );
  return view;
}

function entry(each, entries) {
  const { kind, label: name, title, problem } = each;
  const facts =
    kind === "sweep" && !problem
      ? [each.robot, each.planner, each.model, t("scored_of", each), ...ownFlags(each, entries)]
      : [each.robot, each.planner, name];
  return h(
    "li",
    h(
      "a",
      { href: source.address(kind, each.id) },
      h("span.result", result(each)),
      h(
        "span.what",
        h("b", problem ? said(problem) : kind === "sweep" ? `${name}: ${title}` : title),
        h(
          "span.facts",
          [term(kind), ...facts].filter(Boolean).map((fact) => h("span", fact)),
        ),
      ),
      h("time.quiet", dateAndTime(each.began)),
    ),
  );
}

/** The settings in which a sweep differs from the others of the same suites. */
function ownFlags({ title, settings }, entries) {
  const alike = entries.filter((other) => other.settings && other.title === title);
  const differs = ([name, value]) =>
    !["planner", "model"].includes(name) &&
    alike.some(
      (other) => name in other.settings && compact(other.settings[name]) !== compact(value),
    );
  return flags(Object.fromEntries(Object.entries(settings).filter(differs)));
}

/** An unfinished sweep shows no rate, which could be mistaken for its final one. */
function result(each) {
  if (each.problem) return h("span.chip.warn", t("unreadable"));
  if (each.ending !== "complete") return endingChip(each.ending);
  return h("span.chip.accent", `${each.solved} / ${each.scored} · ${percent(each.success_rate)}`);
}
