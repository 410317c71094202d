// The operator's controls, apart from the stop button and the answer to a request.

import { busy, command, keepWatch } from "./commands.js";
import { carefulButton, h, slot } from "../dom.js";
import { live } from "./socket.js";
import { said, t, term } from "../words.js";

/** `sendWithNote(tool, args)` gives a command, with any note that was typed for a request. */
export function desk(sendWithNote) {
  const facts = slot("div.facts");
  const motion = slot("fieldset.stack");
  const watch = slot("div.watch");
  const endings = slot("fieldset.buttons");
  const title = h("h2", t("operator"));
  const node = h("section.card.desk", h("div.heading", title, facts), motion, watch, endings);

  function update() {
    const status = live.status;
    const open = Boolean(
      status && !status.finished && !status.aborted && !status.exploration?.final,
    );
    node.hidden = !status;
    if (!status) return;
    const { exploration, verdict, stopped, fault, attended, motion_enabled } = status;
    facts.show([exploration, verdict], () => progress(status));
    motion.show(
      [open, status.closed, status.aborted, stopped, fault, motion_enabled, status.step === null],
      () => motionControls(status, open),
    );
    const mayMove = open && !fault;
    watch.show([mayMove, attended, live.keepsWatch], () => mayMove && watchControl(attended));
    endings.show([open, exploration], () => open && endingControls(status, sendWithNote));
    motion.disabled = busy();
  }
  return { node, update };
}

function progress({ exploration, verdict }) {
  const { session, attempt } = exploration ?? {};
  return [
    exploration &&
      h("span.chip", attempt ? t("session_attempt", exploration) : t("session", { session })),
    verdict &&
      h(
        `span.chip.${verdict === "success" ? "good" : "bad"}`,
        t("verdict_is", { verdict: term(verdict) }),
      ),
  ];
}

function motionControls(status, open) {
  if (status.fault) return h("p.note.bad", said(status.fault));
  if (status.aborted) return h("p.note.bad", t("aborted_note"));
  if (!open) return h("p.note", t(status.closed ? "ended_note" : "finished_note"));
  const enable = () => {
    keepWatch();
    command("enable_motion");
  };
  return [
    status.stopped &&
      h(
        "div.note.bad",
        h("p", said(status.stopped)),
        button(t("clear_stop"), () => command("clear_stop")),
      ),
    !status.motion_enabled &&
      status.step !== null &&
      h("div.note.warn", h("p", t("disabled_note")), button(t("enable_motion"), enable)),
  ];
}

function watchControl(attended) {
  if (live.keepsWatch)
    return h(`p.${attended ? "keeping" : "quiet"}`, t(attended ? "watch_kept" : "watch_asked"));
  return [
    h("p.quiet", t(attended ? "watch_by_other" : "watch_not_kept")),
    button(t("keep_watch"), keepWatch),
  ];
}

function endingControls({ exploration, judged_by_operator }, sendWithNote) {
  const careful = (spec, label, act) =>
    carefulButton(spec, label, t("confirm", { action: label }), act);
  const end = (verdict) => () => sendWithNote("end_exploration", { verdict });
  const success = careful("button.good", t("end_success"), end("success"));
  success.disabled = !exploration?.scene_ready;
  return [
    exploration && judged_by_operator && success,
    exploration && careful("button", t("end_failure"), end("failure")),
    careful("button.bad", t("abort"), () => sendWithNote("abort")),
    !judged_by_operator && h("span.quiet", t("not_judged")),
  ];
}

function button(label, onclick) {
  return h("button", { onclick }, label);
}
