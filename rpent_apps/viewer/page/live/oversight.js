// What the live view adds to a run's: the operator's controls, and pictures that follow the robot.

import { t } from "../words.js";
import { desk } from "./desk.js";
import { request } from "./request.js";
import { live, subscription } from "./socket.js";
import { steer } from "./steer.js";

/** A picture that is older than this is not called live. */
const FRESH_S = 2;

export function oversight() {
  const asked = request();
  const controls = { request: asked, desk: desk(asked.sendWithNote), steer: steer() };
  return {
    request: controls.request.node,
    desk: controls.desk.node,
    steer: controls.steer.node,
    status: () => live.status,
    isCutOff: () => live.connection !== "up",
    hasPictures: () => Object.keys(live.pictures.images).length > 0,
    showPictures,
    update(following) {
      subscription.cameras = following;
      Object.values(controls).forEach((control) => control.update());
    },
  };
}

function showPictures(views, names, ended) {
  const { images, step, age } = live.pictures;
  if (ended) return views.show(names, images, "late", t("last_seen", { step }));
  if (live.status && age < FRESH_S) return views.show(names, images, "live", t("live"));
  const label = Number.isFinite(age)
    ? t("seconds_old", { seconds: Math.round(age) })
    : t("not_live");
  return views.show(names, images, live.status ? "late" : "stale", label);
}
