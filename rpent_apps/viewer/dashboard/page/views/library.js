// The list of earlier runs, explorations and sweeps.

import { h } from "../dom.js";
import { dateAndTime, percent, said, t, term } from "../words.js";
import { endingChip, fetched, heading } from "./parts.js";

const PAGE = 100;

/** `above` goes before the list. */
export function libraryView(above) {
  const query = { limit: PAGE };
  const more = () => {
    query.limit += PAGE;
    view.refresh();
  };
  const view = fetched("library", query, (listing) => [
    above,
    heading(t("earlier_runs"), null, listing.roots),
    listing.entries.length
      ? h("ul.card.entries", listing.entries.map(entry))
      : h("p.note", t("no_runs")),
    listing.more && h("button", { onclick: more }, t("show_more")),
  ]);
  return view;
}

function entry(each) {
  const facts = [term(each.kind), each.robot, each.planner, each.name].filter(Boolean);
  return h(
    "li",
    h(
      "a",
      { href: `#/${each.kind}/${each.id}` },
      h("span.result", result(each)),
      h(
        "span.what",
        h("b", each.title ?? said(each.problem)),
        h(
          "span.facts",
          facts.map((fact) => h("span", fact)),
        ),
      ),
      h("time.quiet", dateAndTime(each.began)),
    ),
  );
}

function result(each) {
  if (each.problem) return h("span.chip.warn", t("unreadable"));
  if (each.kind !== "sweep") return endingChip(each.ending);
  return h(
    "span.chip.accent",
    `${each.solved} / ${each.scored}`,
    each.scored > 0 && ` · ${percent(each.success_rate)}`,
  );
}
