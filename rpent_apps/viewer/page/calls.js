// Gives each call in the feed its own result. The records tie the two together only by their order.

import { Call } from "./call.js";

/** Match the gate's errors for a call made during another, and for one that had begun to move. */
const CAME_SECOND = /^Another motion is running/;
const HAS_A_STEP = /recorded as step \d+\.$/;

/** The calls of one of our planners, from its transcript. */
export class PlannerCalls {
  #open = [];
  #refusals = [];
  #choose;

  constructor(choose) {
    this.#choose = choose;
  }

  /** Returns the entry that this event adds to the feed, if any. */
  read(event) {
    if (event.event === "refusal") this.#refusals.push(event);
    if (event.type === "tool_result") this.#ownerOf(event)?.answer(event.result);
    if (event.type !== "tool_call") return null;
    const call = new Call(event.tool, event.arguments, this.#choose);
    this.#open = [...this.#open.filter(({ waiting }) => waiting), call];
    return call.node;
  }

  settle(record, running) {
    if (!running) this.#open.forEach((call) => call.abandon());
  }

  /** Of calls that were made together, the refused one may return first. */
  #ownerOf({ tool, result }) {
    const open = this.#open.filter((call) => call.waiting && call.tool === tool);
    const refusal = this.#refusals.findLast(({ error }) => error === result.error);
    const alike = open.filter((call) => refusal && call.is(tool, refusal.arguments));
    return alike.at(CAME_SECOND.test(result.error) ? -1 : 0) ?? open[0];
  }
}

/** An agent that connects from outside leaves no transcript, so the gate's log stands in. */
export class GateCalls {
  #motions = [];
  #choose;

  constructor(choose) {
    this.#choose = choose;
  }

  /** Returns the entry that this event adds to the feed, if any. */
  read(event, record) {
    const { tool, arguments: args, result, error } = event;
    if (event.event === "intent") {
      const { action, ...rest } = event.command;
      const call = new Call(action, rest, this.#choose);
      this.#motions.push({ intent: event, call });
      return call.node;
    }
    if (event.event !== "reading" && event.event !== "refusal") return null;
    if (HAS_A_STEP.test(error)) return null;
    const begun = error && this.#refusedMotion(event, record);
    const call = begun || new Call(tool, args, this.#choose);
    call.answer(result ?? { error });
    return begun ? null : call.node;
  }

  settle(record, running) {
    this.#motions = this.#motions.filter(({ call }) => call.waiting);
    for (const { intent, call } of this.#motions) {
      const step = stepOf(intent, record);
      if (step) call.answer({ step: step.step, log: { result: step.result } });
      else if (!running || intent !== record.last("intent")) call.abandon();
    }
  }

  /** The latest motion, if it was refused after its intent was logged and before it moved. */
  #refusedMotion({ tool, arguments: args, error }, record) {
    const { intent, call } = this.#motions.at(-1) ?? {};
    if (!call?.waiting || !call.is(tool, args) || CAME_SECOND.test(error)) return null;
    return stepOf(intent, record) ? null : call;
  }
}

/** A motion that never began has no step, and its number goes to the next. */
function stepOf(intent, { events, steps }) {
  const owner = events.findLast(({ event, step }) => event === "intent" && step === intent.step);
  return owner === intent && steps[intent.step]?.command ? steps[intent.step] : null;
}
