// An exploration: its sessions and their attempts, and what it added to the memory.

import { h } from "../dom.js";
import { dateAndTime, said, t, term } from "../words.js";
import { endingChip, fetched, heading, runLink } from "./parts.js";

const MERGED = ["global", "suite", "task", "evidence", "conflicts", "skipped"];

export function explorationView(id) {
  const titleOf = (found) => [term("exploration"), found.label, found.title].join(" · ");
  return fetched("exploration", { id }, titleOf, (found) => [
    heading(found.title, endingChip(found.ending), [
      term("exploration"),
      found.robot,
      found.planner,
      found.label,
      found.began && dateAndTime(found.began),
    ]),
    found.error && h("p.note.bad", said(found.error)),
    found.sessions.map(session),
    memory(found),
  ]);
}

function session(each) {
  const { id, claim, error, attempts } = each;
  return h(
    "section.card.session",
    h("div.heading", h("h2", t("session", each)), id && runLink(id, t("open_session"))),
    attempts.length ? attempts.map((one) => attempt(one, id)) : h("p.quiet", t("no_attempt")),
    claim &&
      h("div.line", h("b", t("claim", { status: term(claim.status) })), h("p", claim.summary)),
    error && h("p.note.warn", said(error)),
  );
}

function attempt(each, id) {
  const { attempt_start_step: first, attempt_end_step: last, operator_verdict: verdict } = each;
  return h(
    "div.trial",
    each.image && h("img", { src: each.image, alt: t("end_of_attempt", each) }),
    h(
      "div.heading",
      runLink(id, t("attempt_n", each), last),
      endingChip(each.outcome),
      h("span.quiet", t("steps_from", { first, last })),
    ),
    each.outcome === "reset" && h("p", each.reason),
    verdict &&
      h(
        "p",
        h("span.quiet", t("verdict_is", { verdict: term(verdict) })),
        each.operator_notes && ` · ${each.operator_notes}`,
      ),
  );
}

function memory({ not_merged, merge, plan }) {
  if (!not_merged && !merge) return null;
  const changes = MERGED.flatMap((kind) => (merge?.[kind] ?? []).map((entry) => [kind, entry]));
  return h(
    "section.card.session",
    h("h2", t("memory")),
    not_merged && h("p", t("not_merged", { reason: said(not_merged) })),
    !not_merged && !changes.length && h("p", t("nothing_new")),
    changes.map(([kind, entry]) =>
      h("p", h("span.chip", t(`merged_${kind}`)), " ", h("code", entry)),
    ),
    plan && h("p", planOutcome(plan)),
  );
}

function planOutcome({ error, kept, solved, seeds, solved_by_old: old }) {
  if (error) return `${t("no_plan_kept")} ${said(error)}`;
  const score = { solved: solved.length, seeds: seeds.length };
  const rival = old ? ` ${t("old_plan", { solved: old.length })}` : "";
  return t(kept ? "plan_kept" : "plan_dropped", score) + rival;
}
