// What the agent said and called, and what the operator did, in the order in which it happened.

import { GateCalls, PlannerCalls } from "./calls.js";
import { h } from "./dom.js";
import { recall, remember } from "./memory.js";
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
const NEAR_THE_END_PX = 40;

export class Feed {
  node = h("ol.feed", { tabIndex: 0, ariaLabel: t("activity") });
  #choose;
  #key;
  #start;
  #shown = 0;
  #calls;
  /** The operator's words that the agent has not had yet, each with the mark that says so. */
  #unheard = [];
  /** The mark of each answer's note, by the request's id. */
  #marks = new Map();
  /** The topmost entry in view and how far it is scrolled off, or null to follow the end. */
  #place;
  #top = 0;

  /** `choose` is given a step that the person wants to see. The place is remembered under `key`. */
  constructor(choose, key) {
    [this.#choose, this.#key, this.#place] = [choose, key, recall(key)];
    this.node.onscroll = () => this.#scrolled();
    new ResizeObserver(() => this.#follow()).observe(this.node);
  }

  show(record, running) {
    if (!record.about) return;
    const isNew = !this.#calls || record.start !== this.#start;
    if (isNew) this.#begin(record);
    const news = record.events.slice(this.#shown);
    this.#shown = record.events.length;
    for (const event of news) {
      const entry = this.#calls.read(event, record) ?? this.#entry(event, record);
      if (entry)
        this.node.append(h("li", h("time", clock(event.time - record.events[0].time)), entry));
    }
    const height = this.#height;
    this.#calls.settle(record, running);
    const waiting = t(running ? "message_waiting" : "message_lost");
    for (const { mark } of this.#unheard)
      if (mark.textContent !== waiting) mark.textContent = waiting;
    if (isNew) this.#goBack();
    if (news.length || height !== this.#height) this.#follow();
  }

  get #height() {
    return this.node.scrollHeight;
  }

  #begin({ start, about }) {
    this.#calls = new (about.header.planner ? PlannerCalls : GateCalls)(this.#choose);
    [this.#start, this.#shown, this.#unheard] = [start, 0, []];
    this.node.replaceChildren();
  }

  /** Only scrolling up ends the following. The list also leaves its end when its box shrinks. */
  #scrolled() {
    const { scrollTop: top, clientHeight, children, isConnected } = this.node;
    if (!isConnected) return;
    if (this.#height - top - clientHeight < NEAR_THE_END_PX) this.#place = null;
    else if (top < this.#top || this.#place) {
      const index = [...children].findIndex((li) => li.offsetTop + li.offsetHeight > top);
      this.#place = { index, offset: top - children[index].offsetTop };
    }
    this.#top = top;
    remember(this.#key, this.#place);
  }

  #follow() {
    if (this.#place) return;
    this.node.scrollTop = this.#height;
    this.#top = this.node.scrollTop;
  }

  #goBack() {
    const entry = this.node.children[this.#place?.index];
    if (entry) this.node.scrollTop = entry.offsetTop + this.#place.offset;
    else this.#place = null;
  }

  #entry(event, record) {
    switch (event.event) {
      case "message":
        return event.type === "text" && this.#message(event);
      case "operator":
        return this.#operator(event);
      case "note":
        return this.#note(event);
      case "ready":
        return line("", t("robot_ready"));
      case "attempt":
        return line("accent", t("attempt_begins", event));
      case "claim":
        return line("", t("claim", { status: term(event.status) }), event.summary);
      case "model_fault":
        return line("bad", t("model_failed", event), said(event.error));
      case "fault":
      case "planner":
        return event.error && line("bad", said(event.error));
      case "outcome":
        return line(toneOf(record.about.ending), term(record.about.ending));
      default:
        return null;
    }
  }

  #message({ role, text }) {
    if (role === "user" && this.#markHeard(text)) return null;
    if (role === "system" && text.length > 400)
      return h("details.prompt", h("summary", t("prompt")), h("p", text));
    if (role === "assistant") return speech(role, t("role_assistant"), text);
    return role === "user"
      ? speech(role, t("role_user"), said(text))
      : speech("system", t("role_system"), said(text));
  }

  #operator({ kind, verdict, notes, question, reason, result, request_id: id }) {
    if (UNSHOWN.includes(kind)) return null;
    const mark = h("small");
    if (kind === "message") {
      this.#unheard.push({ notes, mark });
      return speech("user", [t("operator"), mark], notes);
    }
    if (notes) this.#marks.set(id ?? null, mark);
    if (kind === "verdict")
      return line(TONES[verdict], [t("verdict_is", { verdict: term(verdict) }), mark], notes);
    const cause = kind === "stop_cleared" ? null : said(question ?? reason ?? result);
    return line(TONES[kind], [term(kind), mark], notes ?? cause);
  }

  #note({ request_id: id, delivered }) {
    const mark = this.#marks.get(id);
    if (delivered) this.#heard(this.#unheard.filter((each) => each.mark === mark));
    else if (mark) this.#unheard.push({ mark });
  }

  /** Whether this text is the operator's messages, which have now reached the agent. */
  #markHeard(text) {
    const heard = this.#unheard.filter(({ notes }) => notes && text.includes(notes));
    this.#heard(heard);
    return text === heard.map(({ notes }) => notes).join("\n");
  }

  #heard(heard) {
    this.#unheard = this.#unheard.filter((each) => !heard.includes(each));
    for (const { mark } of heard) mark.textContent = t("message_heard");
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
