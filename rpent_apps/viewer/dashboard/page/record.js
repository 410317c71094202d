// A run's records, fetched as they grow.

import { get } from "./api.js";

export class Record {
  about = null;
  events = [];
  steps = [];
  problem = null;
  #latest = {};
  #images = { step: null, found: {}, whole: false };
  #turn = Promise.resolve();

  static #kept;

  /** The latest one is kept, since the dashboard may be gone when its view is built again. */
  static of(id) {
    return (Record.#kept = Record.#kept?.id === id ? Record.#kept : new Record(id));
  }

  constructor(id) {
    this.id = id;
  }

  /** The latest event of this kind, if there is one. */
  last(kind) {
    return this.#latest[kind];
  }

  /** How the run ended, or null if it has not. */
  get ending() {
    const outcome = this.last("outcome");
    if (!outcome) return null;
    if (!this.about.outcome_known) return "unknown";
    if (outcome.success) return "solved";
    return this.last("fault") ? "fault" : "unsolved";
  }

  get cameras() {
    return this.last("ready")?.cameras ?? [];
  }

  /** The images of this step, or null until they are fetched. */
  images(step) {
    return this.#images.step === step ? this.#images.found : null;
  }

  /** Fetch what is new, and the images of the step that `wanted()` then returns, if any. */
  refresh(wanted) {
    this.#turn = this.#turn
      .then(() => this.#fetchLines())
      .then(() => this.#fetchImages(wanted()))
      .then(
        () => (this.problem = null),
        (error) => (this.problem = error.message),
      );
    return this.#turn;
  }

  async #fetchLines() {
    const { events, steps, ...about } = await get("run", { id: this.id, ...this.about?.next });
    this.about = about;
    this.events = this.events.concat(events);
    this.steps = this.steps.concat(steps);
    for (const event of events) this.#latest[event.event] = event;
  }

  /** Missing images may still come: they are saved after their step, or by `rpent report`. */
  async #fetchImages(step) {
    if (step === null || step < 0 || (this.#images.step === step && this.#images.whole)) return;
    const found = await get("images", { id: this.id, step });
    const whole = this.cameras.length > 0 && this.cameras.every((name) => name in found);
    this.#images = { step, found, whole };
  }
}
