// What the agent said and called, and what the operator did, in the order in which it happened.

import { Call } from "./call.js";
import { h } from "./dom.js";
import { toneOf } from "./views/parts.js";
import { said, t, term } from "./words.js";

const TONES = {
  success: "good",
  failure: "bad",
  abort: "bad",
  stop: "bad",
  reset_failed: "bad",
  verdict_requested: "warn",
  reset_requested: "warn",
};
const UNSHOWN = ["reset_completed", "finish"];

export class Feed {
  node = h("ol.feed", { tabIndex: 0, ariaLabel: t("activity") });
  #shownEvents = 0;
  #shownSteps = 0;
  #open = [];
  #motions = new Map();
  #unheard = [];
  #choose;

  /** `choose` is given the number of a step that the person wants to see. */
  constructor(choose) {
    this.#choose = choose;
  }

  show(record) {
    const { node } = this;
    if (record.events.length === this.#shownEvents && record.steps.length === this.#shownSteps)
      return;
    const atTheEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 40;
    for (const event of record.events.slice(this.#shownEvents)) {
      const entry = this.#entry(event, record);
      if (entry) node.append(h("li", h("time", clock(event.time - record.events[0].time)), entry));
    }
    for (const { step, result } of record.steps.slice(this.#shownSteps)) {
      if (result) this.#motions.get(step)?.answer({ step, log: { result } });
    }
    [this.#shownEvents, this.#shownSteps] = [record.events.length, record.steps.length];
    if (atTheEnd) node.scrollTop = node.scrollHeight;
  }

  #entry(event, record) {
    switch (event.event) {
      case "message":
        return this.#message(event);
      case "operator":
        return this.#operator(event);
      case "ready":
        return line("", t("robot_ready"));
      case "attempt":
        return line("accent", t("attempt_begins", event));
      case "claim":
        return line("", t("claim", { status: term(event.status) }), event.summary);
      case "fault":
      case "model_fault":
      case "planner":
        return event.error && line("bad", said(event.error));
      case "outcome":
        this.#open.forEach((call) => call.abandon());
        return line(toneOf(record.ending), term(record.ending));
      default:
        // An agent that connects from outside leaves no transcript, so the gate's log stands in.
        return record.about.header.planner ? null : this.#gate(event);
    }
  }

  #message({ type, role, text, tool, arguments: args, result }) {
    if (type === "tool_call") return this.#begin(tool, args).node;
    if (type === "tool_result") {
      this.#open.find((call) => call.tool === tool && call.waiting)?.answer(result);
      return null;
    }
    if (role === "user" && this.#markHeard(text)) return null;
    if (role === "system" && text.length > 400)
      return h("details.prompt", h("summary", t("prompt")), h("p", text));
    if (role === "assistant") return speech(role, t("role_assistant"), text);
    return role === "user"
      ? speech(role, t("role_user"), said(text))
      : speech("system", t("role_system"), said(text));
  }

  #gate({ event, tool, arguments: args, command, step, result, error }) {
    if (event === "intent") {
      const { action, ...rest } = command;
      this.#motions.set(step, this.#begin(action, rest));
      return this.#motions.get(step).node;
    }
    if (event !== "reading" && event !== "refusal") return null;
    const begun =
      event === "refusal" && this.#open.findLast((call) => call.waiting && call.is(tool, args));
    const call = begun || this.#begin(tool, args);
    call.answer(result ?? { error });
    return begun ? null : call.node;
  }

  #operator(event) {
    const { kind, verdict, notes, question, reason, result } = event;
    if (UNSHOWN.includes(kind)) return null;
    if (kind === "message") {
      const mark = h("small", t("message_waiting"));
      this.#unheard.push({ notes, mark });
      return speech("user", [t("operator"), mark], notes);
    }
    if (kind === "verdict")
      return line(TONES[verdict], t("verdict_is", { verdict: term(verdict) }), notes);
    const cause = kind === "stop_cleared" ? null : said(question ?? reason ?? result);
    return line(TONES[kind], term(kind), notes ?? cause);
  }

  /** Whether this text is the operator's messages, which have now reached the agent. */
  #markHeard(text) {
    const heard = this.#unheard.filter(({ notes }) => text.includes(notes));
    this.#unheard = this.#unheard.filter((each) => !heard.includes(each));
    for (const { mark } of heard) mark.textContent = t("message_heard");
    return text === heard.map(({ notes }) => notes).join("\n");
  }

  #begin(tool, args) {
    this.#open = [...this.#open.filter((call) => call.waiting), new Call(tool, args, this.#choose)];
    return this.#open.at(-1);
  }
}

function speech(role, speaker, text) {
  return h(`div.speech.${role}`, h("b", speaker), h("p", text));
}

function line(tone, title, text) {
  return h(`div.line.${tone ?? ""}`, h("b", title), text && h("p", text));
}

function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}
