// One run: its cameras, timeline and feed. The live view has the operator's controls beside them.

import { videoUrl } from "../api.js";
import { cameras } from "../cameras.js";
import { desk } from "../desk.js";
import { h, slot } from "../dom.js";
import { Feed } from "../feed.js";
import { live, subscription } from "../live.js";
import { Record } from "../record.js";
import { request } from "../request.js";
import { steer } from "../steer.js";
import { timeline } from "../timeline.js";
import { said, t } from "../words.js";
import { endingChip, heading } from "./parts.js";

/** A picture that is older than this is not called live. */
const FRESH_S = 2;

/** `id` is null if the records are on another machine. With no `chosen` step it follows the run. */
export function runView(id, isLive, chosen = null) {
  const record = Record.of(id);
  const [title, views, video] = [slot("div.title"), cameras(), slot("div.video")];
  const [steps, feed] = [timeline(choose), new Feed(choose)];
  const controls = isLive ? { request: request(), desk: desk(), steer: steer() } : {};
  const activity = h(
    "section.card.activity",
    h("h2", t("activity")),
    id === null && h("p.quiet", t("records_elsewhere")),
    feed.node,
    controls.steer?.node,
  );
  const node = h(
    "main.run",
    h("div.scene", title, controls.request?.node, views.node, steps.node, video),
    h("aside", controls.desk?.node, activity),
  );

  const status = () => (isLive ? live.status : null);
  const shownStep = () => chosen ?? record.steps.length - 1;

  /** Whether to show live pictures. An ended run shows its last step's own, if it has any. */
  function followsPictures() {
    if (!isLive || chosen !== null || !Object.keys(live.pictures.images).length) return false;
    return !record.ending || !Object.keys(record.images(shownStep()) ?? {}).length;
  }

  async function refresh() {
    const wanted = () => (followsPictures() && !record.ending ? null : shownStep());
    if (id !== null) await record.refresh(wanted);
    update();
  }

  function choose(step) {
    chosen = step;
    update();
    refresh();
  }

  function showCameras() {
    const names = status()?.cameras ?? record.cameras;
    const images = record.images(shownStep());
    if (followsPictures()) showPictures(views, names, Boolean(status()), record.ending !== null);
    else if (images) views.show(names, images, "recorded", t("recorded_at", { step: shownStep() }));
    else if (views.node.dataset.kind !== "recorded") views.show(names, {}, "recorded", "");
  }

  function update() {
    subscription.cameras = isLive && chosen === null;
    Object.values(controls).forEach((control) => control.update());
    const about = describe(record, status(), isLive);
    title.show(about, () => titleOf(about));
    showCameras();
    steps.show(record, chosen, Boolean(status()));
    feed.show(record);
    video.show(record.about?.video, () => record.about?.video && player(id));
  }
  return { node, update, refresh, settled: () => record.ending !== null };
}

function showPictures(views, names, connected, ended) {
  const { images, step, age } = live.pictures;
  if (ended) return views.show(names, images, "late", t("last_seen", { step }));
  if (connected && age < FRESH_S) return views.show(names, images, "live", t("live"));
  const label = Number.isFinite(age)
    ? t("seconds_old", { seconds: Math.round(age) })
    : t("not_live");
  return views.show(names, images, connected ? "late" : "stale", label);
}

function describe(record, status, isLive) {
  const { header = status ?? {}, whole, folder, session } = record.about ?? {};
  const place = session ? t("session", { session }) : !isLive && folder;
  const mayGoOn = !record.about || (isLive && live.link !== "none");
  return {
    task: record.last("ready")?.task_language ?? status?.task_language ?? header.tag,
    facts: [header.robot, header.tag, header.planner, record.last("planner")?.model, place],
    ending: record.ending ?? (mayGoOn ? null : "unfinished"),
    whole,
    problem: live.connection === "up" ? record.problem : null,
  };
}

function titleOf({ task, facts, ending, whole, problem }) {
  const above = whole && h("a", { href: `#/${whole.kind}/${whole.id}` }, t(`whole_${whole.kind}`));
  return [
    heading(task, ending && endingChip(ending), [...new Set(facts), above]),
    problem && h("p.note.bad", said(problem)),
  ];
}

function player(id) {
  const screen = h("video", { controls: true, muted: true, playsInline: true });
  const ontoggle = async () => (screen.src ||= await videoUrl(id));
  return h("details.card", { ontoggle }, h("summary", t("video")), screen);
}
