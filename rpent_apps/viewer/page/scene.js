// What the tools found out about the scene: the things that `view_scene` marked, and what a motion
// ran into, disturbed or put down.

import { compact, h, table } from "./dom.js";
import { said, t, term } from "./words.js";

/** The latest result of `view_scene` for each camera at this step. */
export function scenesAt({ events }, step) {
  const results = events
    .filter(({ event, tool }) => event === "reading" && tool === "view_scene")
    .map(({ result }) => result)
    .filter((result) => result.step === step);
  return [...new Map(results.map((result) => [result.camera, result])).values()];
}

/** For each camera, the marks to draw over its image: `{id, point, isPart}`. */
export function marksOf(record, step) {
  const marks = (thing) => [
    { id: thing.id, point: thing.point },
    ...(thing.parts ?? []).map(({ id, point }) => ({ id, point, isPart: true })),
  ];
  return new Map(
    scenesAt(record, step).map(({ camera, things = [] }) => [
      camera,
      things.flatMap(marks).filter(({ point }) => point),
    ]),
  );
}

export function thingsTable({ camera, things = [], unseen = [] }) {
  const columns = [
    [t("thing_mark"), ({ id }) => h("b", id)],
    [t("thing_colour"), ({ colour }) => colour?.split(" and ").map(term).join(" / ")],
    [t("thing_stands"), support],
    [t("thing_position"), ({ world_xyz: xyz }) => xyz && h("code", compact(xyz))],
    [t("thing_size"), ({ size }) => size && h("code", compact(size))],
    [
      t("thing_parts"),
      ({ parts }) => parts?.map(({ id, kind }) => `${term(kind)} ${id}`).join(", "),
    ],
  ];
  return h(
    "div.things",
    h("h3", t("things_seen", { camera })),
    h("div.wide", table(columns, things)),
    unseen.map((text) => h("p.quiet", said(text))),
  );
}

/** A line for each of a motion's `blocked_by`, `disturbed` and `placed`. Null means unknown. */
export function effects(result) {
  const { blocked_by: blocked, disturbed, placed } = result ?? {};
  const lines = [
    blocked && h("li.warn", obstacle(blocked)),
    disturbed === null && h("li", t("disturbed_unknown")),
    disturbed?.map((thing) => h("li.warn", movement(thing))),
    placed === true && h("li.good", t("placed")),
    placed === false && h("li.bad", t("not_placed")),
    placed === null && h("li", t("placed_unknown")),
  ];
  const list = h("ul.effects", lines);
  return list.children.length > 0 && list;
}

function support(thing) {
  const relation = ["in", "on"].find((each) => thing[each] != null);
  if (!relation) return null;
  const below = thing[relation];
  return t(`stands_${relation}`, { what: below === "table" ? t("table") : nameOf(below) });
}

function obstacle({ part, xyz, id, reason }) {
  if (reason) return t("blocked_because", { reason: said(reason) });
  const [, word, number = ""] = String(part).match(/^(.*?) ?(\d+)?$/s);
  const named = `${term(word)} ${number}`.trim();
  if (word === "joint") return t("blocked_joint", { part: named });
  return [t("blocked", { part: named, what: nameOf(id) }), place(xyz)];
}

function movement({ id, moved_m: metres, xyz, tipped }) {
  const what = nameOf(id);
  const text =
    metres == null ? t("moved", { what }) : t("moved_by", { what, cm: (100 * metres).toFixed(1) });
  return [text, tipped && ` · ${t("tipped")}`, place(xyz)];
}

const nameOf = (id) => (id == null ? t("something") : t("thing_n", { id }));
const place = (xyz) => xyz && [" ", h("code", compact(xyz))];
