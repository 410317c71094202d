// A sweep: its rates, why episodes failed, and a square for each episode that leads to the run.

import { h, table } from "../dom.js";
import { source } from "../source.js";
import { count, dateAndTime, percent, said, t, term } from "../words.js";
import {
  endingChip,
  fetched,
  figure,
  flags,
  foldedList,
  heading,
  runLink,
  toneOf,
  versions,
  wide,
} from "./parts.js";

const MARKS = { solved: "✓", unclean: "~", unsolved: "✗", no_plan: "∅", fault: "!" };
/** With more failures than this, their lists begin folded so that the grid is in view. */
const FEW_FAILURES = 10;

export function sweepView(id) {
  const titleOf = (sweep) => [sweep.label, sweep.model ?? sweep.planner, sweep.title].join(" · ");
  return fetched("sweep", { id }, titleOf, (sweep) => [
    heading(`${sweep.label}: ${sweep.title}`, endingChip(sweep.ending), [
      term("sweep"),
      sweep.robot,
      sweep.planner,
      sweep.model,
      sweep.began && dateAndTime(sweep.began),
    ]),
    sweep.ending !== "complete" &&
      h("p.note.warn", t(sweep.ending === "running" ? "rates_so_far" : "rates_of_part", sweep)),
    figures(sweep),
    sweep.suites.length > 1 && rates(sweep, id),
    failures(sweep, id),
    sweep.unscored.length > 0 && unscored(sweep),
    sweep.suites.map((suite) => grid(suite, sweep.seeds, id)),
    legend(sweep),
    comparisons(sweep, id),
    h(
      "section.card.session",
      h("h2", t("settings")),
      h(
        "p.flags",
        flags(sweep.settings).map((flag) => h("code", flag)),
      ),
      versions(sweep.versions),
    ),
  ]);
}

function figures(sweep) {
  const { scored, solved, stats, mean_seconds: seconds, mean_steps: steps } = sweep;
  const cost = stats.cost_usd > 0 && `$${stats.cost_usd.toFixed(2)}`;
  return h(
    "div.figures",
    figure(t("success_rate"), scored ? percent(sweep.success_rate) : "–", interval(sweep)),
    figure(term("solved"), `${solved} / ${scored}`, t("scored_of", sweep)),
    "clean" in sweep &&
      figure(
        `${t("clean")} · ${sweep.clean} / ${sweep.clean_scored}`,
        percent(sweep.clean_rate),
        interval({ interval_95: sweep.clean_interval_95 }),
      ),
    figure(t("faults"), sweep.faults, t("faults_note")),
    figure(
      t("mean_seconds"),
      seconds?.toFixed(1) ?? "–",
      steps !== null && t("mean_steps", { steps: Math.round(steps) }),
    ),
    stats.input_tokens > 0 &&
      figure(t("tokens_in"), count(stats.input_tokens), [
        t("tokens_out", { tokens: count(stats.output_tokens ?? 0) }),
        cost && ` · ${cost}`,
      ]),
  );
}

function interval({ interval_95: range }) {
  return range && t("interval", { low: percent(range[0]), high: percent(range[1]) });
}

function rates({ suites }, id) {
  const columns = [
    [t("suite"), (each) => each.suite],
    [term("solved"), (each) => `${each.solved} / ${each.scored}`],
    [t("success_rate"), (each) => each.scored > 0 && h("b", percent(each.success_rate))],
    ["", interval],
    suites.some((each) => "clean" in each) && [
      t("clean"),
      (each) => "clean" in each && `${each.clean} / ${each.clean_scored}`,
    ],
    [t("faults"), (each) => each.faults],
    [t("mean_seconds"), (each) => each.mean_seconds?.toFixed(1)],
    [t("control_steps"), (each) => each.mean_steps?.toFixed(0)],
    [
      t("tokens"),
      ({ stats }) =>
        [stats.input_tokens, stats.output_tokens].map((n) => count(n ?? 0)).join(" / "),
    ],
  ];
  return h("section.card", wide(["rates", id], table(columns.filter(Boolean), suites)));
}

/** By the cause that a replay found, or else by the ending. */
function failures({ suites }, id) {
  const failed = suites
    .flatMap(({ rows }) => rows.flatMap(({ cells }) => cells))
    .filter((cell) => cell && kindOf(cell) !== "solved");
  if (!failed.length) return null;
  const groups = [...Map.groupBy(failed, ({ cause, ending }) => cause ?? ending)];
  groups.sort(([, some], [, others]) => others.length - some.length);
  const line = (cell) =>
    h(
      "li",
      runLink(cell.id, cell.episode),
      h(
        "span",
        reasons(cell).map((reason, index) => h(index ? "p.quiet" : "p", reason)),
      ),
    );
  const group = ([cause, cells]) => {
    const count = h("span.chip", t("n_episodes", { count: cells.length }));
    const title = [h("b", term(`cause_${cause}`)), " ", count];
    return foldedList(title, cells, line, ["failures", id, cause], failed.length <= FEW_FAILURES);
  };
  return h("section.card.failures", h("h2", t("failures")), groups.map(group));
}

const kindOf = ({ ending, clean }) => (ending === "solved" && clean === false ? "unclean" : ending);
const reasons = ({ why, error, reason }) => [why, error ?? reason].filter(Boolean).map(said);

/** Only the dashboard knows other sweeps. */
function comparisons({ comparable = [] }, id) {
  const link = (other) => h("a", { href: source.address("comparison", id, other.id) }, other.label);
  return (
    comparable.length > 0 &&
    h("section.card.session", h("h2", t("compare_with")), h("p.flags", comparable.map(link)))
  );
}

function unscored(sweep) {
  const links = sweep.unscored.map(({ id, episode }) => runLink(id, episode));
  return h("section.card.session", h("h2", t("begun")), h("p.flags", links));
}

function grid(suite, seeds, id) {
  const head = h(
    "tr",
    h("th", t("task_and_seed")),
    seeds.map((seed) => h("th.seed", seed)),
  );
  const row = ({ task, title, cells, solved, scored }) =>
    h(
      "tr",
      h("th", task),
      cells.map((cell) => h("td", square(cell))),
      h("td.task", `${solved} / ${scored}`),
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
    wide(["grid", id, suite.suite], h("table.grid", head, suite.rows.map(row))),
  );
}

function square(cell) {
  if (!cell) return h("span.square");
  const { id, episode, steps, seconds } = cell;
  const ending = kindOf(cell);
  const mark = MARKS[ending] ?? MARKS.unsolved;
  const classes = `square.${toneOf(ending)}`;
  if (!episode) return h(`span.${classes}`, mark);
  const ariaLabel = `${episode}: ${term(ending)}`;
  const took = t("step_took", { steps, seconds: seconds.toFixed(1) });
  const title = [ariaLabel, took, ...reasons(cell)].join("\n");
  return id
    ? h(`a.${classes}`, { href: source.address("run", id), title, ariaLabel }, mark)
    : h(`span.${classes}`, { role: "img", title, ariaLabel }, mark);
}

function legend(sweep) {
  const kinds = Object.keys(MARKS).filter((kind) => kind !== "unclean" || "clean" in sweep);
  return h(
    "p.legend",
    kinds.map((ending) => h("span", square({ ending }), t(`legend_${ending}`))),
    h("span", square(null), t("not_run")),
  );
}
