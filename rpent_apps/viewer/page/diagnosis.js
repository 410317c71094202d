// What a replay found after the episode: why it failed or was not clean, and what happened when.

import { h } from "./dom.js";
import { said, t, term } from "./words.js";

/** `choose` is given a step that the person wants to see. */
export function diagnosisCard({ clean, cause, why, events }, choose) {
  return h(
    "section.card.session.diagnosis",
    h(
      "div.heading",
      h("h2", cause ? term(`cause_${cause}`) : t("replay_found")),
      clean && h("span.chip.good", t("clean")),
    ),
    why && h("p", said(why)),
    events.length > 0 &&
      h(
        "ul",
        events.map((event) => happening(event, choose)),
      ),
  );
}

function happening({ event, thing, by, fall_m: fall, step, tool }, choose) {
  const when = Number.isInteger(step)
    ? h("button.link", { onclick: () => choose(step) }, t("step_n", { step }), tool && ` · ${tool}`)
    : h("span.quiet", t("after_last_step"));
  const facts = [
    t(`happened_${event}`, { thing }),
    by && t("pushed_by", { by: said(by) }),
    fall > 0 && t("fell", { cm: (100 * fall).toFixed(1) }),
  ];
  return h("li", when, " ", facts.filter(Boolean).join(" · "));
}
