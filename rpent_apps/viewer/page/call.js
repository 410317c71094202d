// One tool call in the feed, which opens to show its arguments and its result.

import { compact, fields, h } from "./dom.js";
import { effects } from "./scene.js";
import { outcomeChip } from "./timeline.js";
import { said, t } from "./words.js";

export class Call {
  waiting = true;
  #outcome = h("span.outcome", h("span.chip.running", t("running")));
  #details;
  #arguments;
  #choose;

  constructor(tool, args, choose) {
    [this.tool, this.#arguments, this.#choose] = [tool, args ?? {}, choose];
    const brief = Object.entries(args ?? {}).map(([name, value]) => `${name}=${compact(value)}`);
    const summary = h("summary", h("b", tool), this.#outcome, h("code", brief.join(" ")));
    this.#details = h("details", summary, fields(args));
    this.node = h("div.call", this.#details);
  }

  /** The gate logs a refusal with the arguments as they came, and an intent without the nulls. */
  is(tool, args) {
    const same = ([name, value]) => compact(args?.[name]) === compact(value);
    return tool === this.tool && Object.entries(this.#arguments).every(same);
  }

  answer(data) {
    this.waiting = false;
    if (data.error) {
      this.#outcome.replaceChildren(h("span.chip.bad", t("error")));
      this.node.append(h("p.error", said(data.error)));
      return;
    }
    const motion = this.tool === "view_env_state" ? null : data.log?.result;
    this.#outcome.replaceChildren(motion ? outcomeChip(motion) : "", this.#linkTo(data.step));
    this.#details.append(
      h("h3", t("result")),
      fields(motion ?? data, "name", "log", "images", "task_language"),
    );
    this.node.append(effects(motion) || "", motion?.error ? h("p.error", said(motion.error)) : "");
  }

  /** Mark the call as having no result. One that is still on its way replaces the mark. */
  abandon() {
    if (!this.waiting || this.#outcome.textContent === t("no_result")) return;
    this.#outcome.replaceChildren(h("span.chip", t("no_result")));
  }

  #linkTo(step) {
    if (!Number.isInteger(step)) return "";
    const onclick = (event) => {
      event.preventDefault();
      this.#choose(step);
    };
    return h("button.link", { onclick }, t("step_n", { step }));
  }
}
