// One run: its cameras, timeline, video and activity. The live view adds the operator's controls.

import { cameras } from "../cameras.js";
import { diagnosisCard } from "../diagnosis.js";
import { compact, h, hintAtScrolling, slot } from "../dom.js";
import { Feed } from "../feed.js";
import { keepScroll } from "../memory.js";
import { Record } from "../record.js";
import { marksOf } from "../scene.js";
import { source } from "../source.js";
import { timeline } from "../timeline.js";
import { video } from "../video.js";
import { dateAndTime, said, t, term } from "../words.js";
import { endingChip, heading, versions } from "./parts.js";

/**
 * `id` is null if the records are on another machine. With no `step` the view follows the run.
 * `onChoose` hears of each step that is chosen, and `oversight` is from live/oversight.js.
 */
export function runView(id, { step: chosen, onChoose, isRunning = () => false, oversight }) {
  const record = Record.of(id);
  const [title, found, footer] = [slot("div.title"), slot("div.found"), slot("div.footer")];
  const [views, film] = [cameras(), video(record, refresh)];
  const [steps, feed] = [timeline(choose), new Feed(choose, ["feed", id])];
  const activity = h(
    "section.card.activity",
    h("h2", t("activity")),
    id === null && h("p.quiet", t("records_elsewhere")),
    feed.node,
    oversight?.steer,
  );
  const scene = h("div.scene", [
    title,
    oversight?.request,
    found,
    film.offer,
    views.node,
    steps.node,
    film.player,
    footer,
  ]);
  const node = h("main.run", scene, h("aside", oversight?.desk, activity));
  const scrollBack = [keepScroll(node, ["run", id]), keepScroll(scene, ["scene", id])];

  const shownStep = () => Math.min(chosen ?? Infinity, record.steps.length - 1);

  /** The pictures that follow the robot, unless it has ended and its last step has its own. */
  function followsPictures() {
    if (chosen !== null || !oversight?.hasPictures()) return false;
    return !record.closed || !Object.keys(record.images(shownStep()) ?? {}).length;
  }

  async function refresh() {
    const wanted = () => (followsPictures() && !record.closed ? null : shownStep());
    if (id !== null) await record.refresh(wanted);
    update();
    await views.loaded();
    if (record.about && !oversight) scrollBack.forEach((scroll) => scroll());
  }

  function choose(step) {
    chosen = step;
    update();
    refresh();
    onChoose(step);
  }

  function showCameras() {
    const names = oversight?.status()?.cameras ?? record.cameras;
    const step = shownStep();
    const images = record.images(step);
    if (followsPictures()) oversight.showPictures(views, names, record.closed);
    else if (images)
      views.show(names, images, "recorded", t("recorded_at", { step }), marksOf(record, step));
    else if (views.node.dataset.kind !== "recorded") views.show(names, {}, "recorded", "");
  }

  function update() {
    oversight?.update(chosen === null);
    const running = isRunning() && !record.closed;
    const about = describe(record, running, oversight);
    title.show(about, () => titleOf(about));
    const diagnosis = record.about?.diagnosis;
    found.show(diagnosis, () => diagnosis && diagnosisCard(diagnosis, choose));
    showCameras();
    steps.show(record, chosen, Boolean(oversight?.status()));
    feed.show(record, running);
    film.show(running);
    const used = { "rpent-mcp": record.about?.header.rpent, ...record.last("ready")?.versions };
    footer.show(used, () => versions(used));
  }

  function tabTitle() {
    const { tag } = record.about?.header ?? oversight?.status() ?? {};
    return [tag, record.last("ready")?.task_language].filter(Boolean).join(" · ") || term("run");
  }

  const settled = () => record.problem !== null || (record.closed && !film.isRendering());
  return { node, update, refresh, settled, title: tabTitle };
}

function describe(record, running, oversight) {
  const { about, events, steps } = record;
  const { header = oversight?.status() ?? {}, whole, session, began, ending } = about ?? {};
  const took = !running &&
    steps.length > 0 && {
      steps: steps.at(-1).actions,
      seconds: events.at(-1).time - events[0].time,
    };
  const intent = record.last("intent");
  const refused = events.lastIndexOf(record.last("refusal")) > events.lastIndexOf(intent);
  const cutShort = !running && !record.closed && intent?.step === steps.length && !refused;
  // Until the agent has finished, its next motion would clear a verdict.
  const mayChange = ending === "solved" && !record.last("claim") && !steps.at(-1)?.terminated;
  const undecided = running && (ending === "unfinished" || mayChange);
  return {
    task: record.last("ready")?.task_language ?? header.task_language ?? header.tag,
    facts: [
      [header.robot, header.tag, header.planner, record.last("planner")?.model],
      session && t("session", { session }),
      !oversight && began && dateAndTime(began),
      took && t("step_took", { steps: took.steps, seconds: took.seconds.toFixed(1) }),
    ].flat(),
    ending: undecided ? null : ending,
    why: ending !== "solved" && whyNotSolved(record),
    cutShort: cutShort && intent.command,
    whole,
    problem: oversight?.isCutOff() ? null : (record.problem ?? about?.problem),
  };
}

function whyNotSolved(record) {
  const last = record.steps.at(-1);
  const error = record.last("fault")?.error ?? record.last("planner")?.error;
  if (error) return said(error);
  return last?.truncated && t("used_all_steps", { steps: last.actions });
}

function titleOf({ task, facts, ending, why, cutShort, whole, problem }) {
  const above =
    whole && h("a", { href: source.address(whole.kind, whole.id) }, t(`whole_${whole.kind}`));
  return [
    heading(task, ending && endingChip(ending), [...new Set(facts), above]),
    why && hintAtScrolling(h("p.note.warn.why", why), t("scroll_for_more")),
    cutShort && h("p.note.bad", t("ends_during"), " ", h("code", compact(cutShort))),
    problem && h("p.note.bad", said(problem)),
  ];
}
