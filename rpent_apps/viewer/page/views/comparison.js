// Two sweeps on the episodes that both have scored: rates, tests, and what differs.

import { compact, h, table } from "../dom.js";
import { source } from "../source.js";
import { percent, said, t, term } from "../words.js";
import { fetched, figure, flagName, foldedList, heading, runLink, wide } from "./parts.js";

const SIDES = ["a", "b"];
const TICKS = [0, 0.25, 0.5, 0.75, 1];
/** With more pairs that differ than this, their lists begin folded. */
const FEW_PAIRS = 20;

export function comparisonView(id, { other }) {
  const titleOf = ({ a, b }) => t("compared", { a: a.label, b: b.label });
  return fetched("comparison", { id, other }, titleOf, (found) => [
    heading(titleOf(found), null, [term("comparison"), found.robot]),
    h(
      "section.card.sweeps",
      SIDES.map((side) => sweepLine(side, found[side])),
    ),
    Object.entries(found.scores).map(([name, score]) => [
      h("h2.score", t(`score_${name}`, { pairs: score.pairs, tasks: score.tasks.length })),
      figures(score),
      tests(score),
      plot(score),
      differing(score, [id, other, name]),
    ]),
    settings(found.settings, [id, other]),
  ]);
}

function sweepLine(side, { id, label, planner, model, unscored, unpaired }) {
  const name = id ? h("a", { href: source.address("sweep", id) }, label) : label;
  return h(
    "p.heading",
    h(`span.dot.${side}`),
    h("b", `${side.toUpperCase()}: `, name),
    h("span.quiet", model ?? planner),
    unscored + unpaired > 0 && h("span.note.warn", t("left_out", { unscored, unpaired })),
  );
}

const points = (share) =>
  `${share > 0 ? "+" : share < 0 ? "−" : ""}${Math.abs(100 * share).toFixed(1)}`;
const between = ([low, high], format) => t("interval", { low: format(low), high: format(high) });

function figures(score) {
  const rate = (side) => {
    const { count, rate, interval_95: range } = score[side];
    const name = `${side.toUpperCase()} · ${count} / ${score.pairs}`;
    return figure(name, percent(rate), between(range, percent));
  };
  return h(
    "div.figures",
    SIDES.map(rate),
    figure(t("difference"), points(score.difference), between(score.interval_95, points)),
  );
}

function tests(score) {
  const line = (name, p) =>
    h(
      "p",
      h("b", t(name), ` p = ${Number(p.toPrecision(2))}`),
      " ",
      h("span.quiet", t(`${name}_how`, score)),
    );
  return h(
    "section.card.session.tests",
    score.p_tasks === null ? h("p.quiet", t("one_task")) : line("test_tasks", score.p_tasks),
    line("test_episodes", score.p_episodes),
  );
}

/** Each task's two rates on one axis, from B's greatest gain to its greatest loss. */
function plot({ tasks, ...score }) {
  const gain = ({ a, b, pairs }) => (b - a) / pairs;
  const row = (name, marks, text) => [
    h("span.name", name),
    h("span.track", marks),
    h("span.quiet", text),
  ];
  const overall = (side) => {
    const { count, rate, interval_95: range } = score[side];
    const marks = [span(`whisker.${side}`, ...range), at(`dot.${side}`, rate)];
    return row(
      h("b", t("all_tasks", { side: side.toUpperCase() })),
      marks,
      `${count} / ${score.pairs}`,
    );
  };
  const task = ({ suite, task, a, b, pairs }) =>
    row(
      [suite, task].filter((part) => part !== null).join(" "),
      [span("change", a / pairs, b / pairs), at("dot.a", a / pairs), at("dot.b", b / pairs)],
      `${a} → ${b} / ${pairs}`,
    );
  const ticks = TICKS.map((share) => at("tick", share, `${100 * share}%`));
  return h(
    "section.card",
    h("h2", t("by_task")),
    h(
      "div.plot",
      [h("span.name"), h("span.axis", ticks), h("span")],
      SIDES.map(overall),
      tasks.toSorted((one, other) => gain(other) - gain(one)).map(task),
    ),
  );
}

function at(classes, share, text) {
  const node = h(`span.${classes}`, text);
  node.style.left = `${100 * share}%`;
  return node;
}

function span(classes, from, to) {
  const node = at(classes, Math.min(from, to));
  node.style.width = `${100 * Math.abs(to - from)}%`;
  return node;
}

function differing({ differing: pairs }, key) {
  const line = ({ a, b, ids, better, cause, why }) =>
    h(
      "li",
      h(
        "span",
        better === "a" ? b : a,
        " ",
        h(
          "span.sides",
          SIDES.map((side) => runLink(ids[side], side.toUpperCase())),
        ),
      ),
      h("span", cause && h("b", term(`cause_${cause}`)), why && h("p", said(why))),
    );
  const group = (side) => {
    const own = pairs.filter(({ better }) => better === side);
    const title = [h("b", t(`only_${side}`)), " ", t("n_episodes", { count: own.length })];
    return (
      own.length > 0 && foldedList(title, own, line, [...key, side], pairs.length <= FEW_PAIRS)
    );
  };
  return h(
    "section.card.failures",
    h("h2", t("episodes_differ")),
    pairs.length ? SIDES.map(group) : h("p.quiet", t("none")),
  );
}

function settings(rows, key) {
  const nameOf = ({ kind, name }) =>
    kind === "flag" ? flagName(name) : kind === "file" ? t("digest_of", { name }) : name;
  const value = (side) => (row) => h("code", row[side] === null ? "–" : compact(row[side]));
  const columns = [["", nameOf], ...SIDES.map((side) => [side.toUpperCase(), value(side)])];
  return h(
    "section.card.settings",
    h("h2", t("settings_differ")),
    rows.length ? wide(["settings", ...key], table(columns, rows)) : h("p.quiet", t("none")),
  );
}
