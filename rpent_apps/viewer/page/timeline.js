// The steps of a run, to move back and forth through, and what happened at the chosen one.

import { fields, h, slot } from "./dom.js";
import { effects, scenesAt, thingsTable } from "./scene.js";
import { t, term } from "./words.js";

/** `choose` is given a step's number, or null to follow the latest. */
export function timeline(choose) {
  const slider = h("input", { type: "range", min: 0, ariaLabel: t("timeline") });
  const back = h(
    "button",
    { ariaLabel: t("previous_step"), onclick: () => choose(current - 1) },
    "‹",
  );
  const forth = h("button", { ariaLabel: t("next_step"), onclick: () => choose(current + 1) }, "›");
  const follow = h("button.follow", { onclick: () => choose(null) });
  const strip = slot("ol.strip");
  const detail = slot("div.detail");
  const node = h(
    "section.card.timeline",
    h("div.scrubber", back, slider, forth, follow),
    strip,
    detail,
  );
  let current = null;
  slider.oninput = () => choose(slider.valueAsNumber);

  function show(record, chosen, isLive) {
    const { steps } = record;
    node.hidden = !steps.length;
    if (node.hidden) return;
    const before = current;
    const last = steps.length - 1;
    current = Math.min(chosen ?? last, last);
    Object.assign(slider, { max: last, value: current });
    [back.disabled, forth.disabled, follow.disabled] = [
      current === 0,
      current === last,
      chosen === null,
    ];
    const label = t(isLive ? "back_to_live" : "latest");
    if (follow.textContent !== label) follow.textContent = label;
    strip.show([record.start, last, record.last("attempt")], () => marks(record, choose));
    const scenes = scenesAt(record, current);
    detail.show([record.start, current, scenes], () => describe(steps[current], scenes));
    const buttons = strip.querySelectorAll("button");
    buttons.forEach((button, index) => (button.ariaCurrent = index === current ? "step" : null));
    if (before !== current) strip.scrollLeft = buttons[current].offsetLeft - strip.clientWidth / 2;
  }
  return { node, show };
}

export function outcomeChip({ reached, stop_reason }) {
  return h(`span.chip.${reached ? "good" : "warn"}`, term(stop_reason ?? "done"));
}

function marks({ events, steps }, choose) {
  const starts = events.filter(({ event }) => event === "attempt");
  return steps.map((step) => {
    const start = starts.find((each) => each.step === step.step);
    const tone = step.result ? (step.result.reached ? "good" : "warn") : "";
    const button = h(
      `button.${tone}`,
      { onclick: () => choose(step.step) },
      h("b", step.step),
      nameOf(step),
    );
    return h("li", start && h("span.attempt", t("attempt_n", start)), button);
  });
}

function nameOf({ step, command }) {
  return command?.action ?? t(step ? "observation" : "start");
}

function describe(step, scenes) {
  const { command, result, state } = step;
  const took =
    result && t("step_took", { steps: result.steps_used, seconds: step.elapsed_s.toFixed(1) });
  const part = (title, table) => table.children.length > 0 && h("div", h("h3", title), table);
  return [
    h(
      "div.heading",
      h("h2", `${t("step_n", step)} · `, nameOf(step)),
      result && outcomeChip(result),
      h("span.quiet", took),
    ),
    effects(result),
    scenes.map(thingsTable),
    h(
      "div.parts",
      part(t("arguments"), fields(command, "action")),
      part(t("result"), fields(result, "name", "reached", "stop_reason", "steps_used")),
      part(t("robot_state"), fields(state)),
    ),
  ];
}
