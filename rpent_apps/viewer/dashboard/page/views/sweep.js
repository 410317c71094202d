// A sweep: its rates, and a square for each episode that leads to the run.

import { h } from "../dom.js";
import { percent, said, t, term } from "../words.js";
import { fetched, heading, toneOf } from "./parts.js";

const MARKS = { solved: "✓", unsolved: "✗", no_plan: "∅", fault: "!" };

export function sweepView(id) {
  return fetched("sweep", { id }, (sweep) => [
    heading(sweep.title, null, [term("sweep"), sweep.robot, sweep.planner, sweep.folder]),
    h(
      "div.figures",
      figure(t("success_rate"), sweep.scored ? percent(sweep.success_rate) : "–", interval(sweep)),
      figure(term("solved"), `${sweep.solved} / ${sweep.scored}`, t("scored_of", sweep)),
      figure(t("faults"), sweep.faults, t("faults_note")),
      figure(
        t("mean_seconds"),
        sweep.mean_seconds?.toFixed(1) ?? "–",
        t("mean_steps", { steps: Math.round(sweep.mean_steps) }),
      ),
    ),
    sweep.suites.map((suite) => grid(suite, sweep.seeds)),
    h(
      "p.legend",
      Object.keys(MARKS).map((ending) => h("span", square({ ending }), term(ending))),
      h("span", square(null), t("not_run")),
    ),
  ]);
}

function interval({ interval_95: range }) {
  return range && t("interval", { low: percent(range[0]), high: percent(range[1]) });
}

function figure(name, value, note) {
  return h("div.card", h("h3", name), h("b", value), h("span.quiet", note));
}

function grid(suite, seeds) {
  const head = h(
    "tr",
    h("th", t("task_and_seed")),
    seeds.map((seed) => h("th.seed", seed)),
    h("th"),
  );
  const row = ({ task, title, cells }) =>
    h(
      "tr",
      h("th", task),
      cells.map((cell) => h("td", square(cell))),
      h("td.task", title),
    );
  return h(
    "section.card",
    h(
      "div.heading",
      h("h2", suite.suite ?? t("tasks")),
      h("span.chip", `${suite.solved} / ${suite.scored}`),
      h("span.quiet", interval(suite)),
    ),
    h("div.wide", h("table.grid", head, suite.rows.map(row))),
  );
}

function square(cell) {
  if (!cell) return h("span.square");
  const title = [cell.episode, term(cell.ending), said(cell.error ?? cell.reason)]
    .filter(Boolean)
    .join("\n");
  const mark = MARKS[cell.ending] ?? MARKS.unsolved;
  const classes = `square.${toneOf(cell.ending)}`;
  return cell.id
    ? h(`a.${classes}`, { href: `#/run/${cell.id}`, title }, mark)
    : h(`span.${classes}`, { title }, mark);
}
