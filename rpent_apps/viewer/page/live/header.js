// The bar that is on every view: the robot's state, the stop button, and any warning.

import { brand, languageButton } from "../bar.js";
import { h, showTheTop, slot } from "../dom.js";
import { said, t } from "../words.js";
import { stop, trouble } from "./commands.js";
import { live, subscription } from "./socket.js";

const TONES = {
  bad: ["lost", "denied", "unreachable", "fault", "aborted", "stopped"],
  warn: ["disabled", "request"],
  good: ["moving", "resting"],
};
const NOTHING_TO_STOP = ["closed", "denied", "none", "no_task", "ended"];

/** `redraw` is called once the language has changed. */
export function header(redraw) {
  const tabs = slot("nav");
  const picker = slot("div.picker");
  const state = slot("div.state", { role: "status" });
  const warnings = slot("div.warnings", { role: "alert" });
  const key = h("kbd", { ariaHidden: "true" }, "Esc");
  const stopper = h("button.stop", { onclick: stop }, t("stop"), key);
  const bar = h("div.bar", brand(), tabs, languageButton(redraw), picker, state, stopper);

  function update(route, viewTitle, escapeStops) {
    const now = standing();
    const tone = Object.keys(TONES).find((each) => TONES[each].includes(now)) ?? "idle";
    const onLive = route === "live";
    tabs.show(onLive, () => [
      tab("#/", t("tab_live"), onLive),
      tab("#/runs", t("tab_runs"), !onLive),
    ]);
    picker.show([live.servers, live.server, live.keepsWatch], robots);
    state.show(now, () =>
      h(`a.pill.${tone}`, { href: "#/", onclick: showTheTop }, t(`state_${now}`)),
    );
    warnings.show([now, trouble.latest, live.problem, live.keepsWatch], () => [
      connectionWarning(now),
      troubleWarning(),
    ]);
    stopper.classList.toggle("idle", NOTHING_TO_STOP.includes(now));
    key.hidden = !escapeStops;
    // A tab on another view still calls for the operator when the robot needs one.
    const stateName = (onLive || ["bad", "warn"].includes(tone)) && t(`state_${now}`);
    document.title = [stateName, viewTitle, "rpent"].filter(Boolean).join(" · ");
  }
  return { node: h("header", bar, warnings), update };
}

function standing() {
  if (live.connection !== "up") return live.connection;
  if (live.link !== "up") return live.link === "lost" ? "unreachable" : live.link;
  const status = live.status;
  if (!status) return "no_task";
  if (status.fault) return "fault";
  if (status.closed) return "ended";
  if (status.aborted) return "aborted";
  if (status.finished || status.exploration?.final) return "finished";
  if (status.stopped) return "stopped";
  if (status.step === null) return "starting";
  if (!status.motion_enabled) return "disabled";
  if (status.request) return "request";
  return status.moving ? "moving" : "resting";
}

function tab(href, label, current) {
  return h("a", { href, ariaCurrent: current ? "page" : null }, label);
}

function robots() {
  const { servers, server } = live;
  if (servers.length < 2) return h("span.quiet", servers[0]?.title);
  const option = ({ url, title }) =>
    h("option", { value: url, selected: url === server }, `${title} :${new URL(url).port}`);
  const onchange = (event) => (subscription.server = event.target.value);
  return h(
    "select",
    { ariaLabel: t("robot"), disabled: live.keepsWatch, onchange },
    servers.map(option),
  );
}

function connectionWarning(now) {
  if (now === "closed") return h("p.banner.idle", t("warn_closed"));
  if (now === "denied") return h("p.banner.bad", t("warn_denied"));
  if (now !== "lost" && now !== "unreachable") return null;
  return h(
    "p.banner.bad",
    h("strong", t(`warn_${now}`)),
    h("span", t("warn_nothing_live")),
    now === "unreachable" && live.problem && h("small", said(live.problem)),
  );
}

function troubleWarning() {
  if (!trouble.latest) return null;
  const { kind, error } = trouble.latest;
  return h(
    `p.banner.${kind === "not_stopped" ? "bad" : "warn"}`,
    h("strong", t(`trouble_${kind}`)),
    error && h("span", said(error)),
    h("button", { onclick: () => (trouble.latest = null) }, t("dismiss")),
  );
}
