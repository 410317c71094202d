// One tool call in the feed, which opens to show its arguments and its result.

import { compact, fields, h } from "./dom.js";
import { outcomeChip } from "./timeline.js";
import { said, t } from "./words.js";

export class Call {
  waiting = true;
  #outcome = h("span.outcome", h("span.chip.running", t("running")));
  #details;
  #arguments;
  #choose;

  constructor(tool, args, choose) {
    [this.tool, this.#arguments, this.#choose] = [tool, compact(args), choose];
    const brief = Object.entries(args ?? {}).map(([name, value]) => `${name}=${compact(value)}`);
    const summary = h("summary", h("b", tool), this.#outcome, h("code", brief.join(" ")));
    this.#details = h("details", summary, fields(args));
    this.node = h("div.call", this.#details);
  }

  is(tool, args) {
    return tool === this.tool && compact(args) === this.#arguments;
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
  }

  /** The run has ended without its result. */
  abandon() {
    if (this.waiting) this.#outcome.replaceChildren();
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
