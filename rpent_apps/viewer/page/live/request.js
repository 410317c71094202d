// The agent's pending request: its question, the images of its step, and the answers.

import { cameras } from "../cameras.js";
import { busy, command } from "./commands.js";
import { h, hintAtScrolling, showTheTop, slot } from "../dom.js";
import { keepText } from "../memory.js";
import { live } from "./socket.js";
import { said, t, term } from "../words.js";

/** Ignore clicks on a new request for this long, as they were meant for the one it replaced. */
const SETTLING_MS = 600;

export function request() {
  const question = slot("div");
  const views = cameras();
  const note = h("input", { maxLength: 2000, placeholder: t("note"), ariaLabel: t("note") });
  keepText(note, ["note", live.run.server]);
  const answers = slot("fieldset.buttons");
  const node = h("section.card.request", question, views.node, h("div.answer", note, answers));
  let shown = {};

  /** The note stays until a command has taken it, also when its request is withdrawn. */
  async function sendWithNote(tool, args = {}) {
    const text = node.hidden ? "" : note.value;
    if ((await command(tool, { ...args, note: text })) && note.value === text) note.setText("");
  }

  function update() {
    const status = live.status;
    const asked = status?.request;
    node.hidden = !asked;
    if (!asked) return;
    const isNew = shown.id !== asked.id;
    if (isNew) shown = { id: asked.id, since: performance.now() };
    question.show(asked.id, () => [
      h("h2", t(`request_${asked.kind}`)),
      hintAtScrolling(h("p.question", said(asked.question)), t("scroll_for_more")),
    ]);
    views.show(status.cameras ?? [], live.requestImages, "recorded", t("step_n", asked));
    const mayMove = status.motion_enabled && !status.stopped;
    answers.show([asked.id, mayMove], () => choices(asked, status, mayMove, sendWithNote));
    answers.disabled = busy() || performance.now() - shown.since < SETTLING_MS;
    if (isNew) showTheTop();
  }
  return { node, update, sendWithNote };
}

function choices({ id, kind }, { exploration }, mayMove, send) {
  const reply = (answer) => () => send("answer_request", { request_id: id, answer });
  if (kind === "reset") {
    return [
      h("button.solid", { onclick: reply("done"), disabled: !mayMove }, t("answer_done")),
      h("span.quiet", t(mayMove ? "done_moves" : "done_needs_motion")),
    ];
  }
  // As in the console, a success ends an exploration, which then keeps what was learnt.
  const end = () => send("end_exploration", { verdict: "success" });
  return [
    h(
      "button.solid.good",
      { onclick: exploration ? end : reply("success") },
      exploration ? t("answer_success_ends") : term("success"),
    ),
    h(
      "button.bad",
      { onclick: reply("failure") },
      exploration ? t("answer_failure_retries") : term("failure"),
    ),
    h("button", { onclick: reply("continue") }, t("answer_continue")),
  ];
}
