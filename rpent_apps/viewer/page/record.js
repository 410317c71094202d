// A run's records, fetched as they grow.

import { source } from "./source.js";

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

  /** Whether the episode is closed, so that its logs grow no more. */
  get closed() {
    return Boolean(this.last("outcome"));
  }

  /** Which start of the episode this is. It changes when a resumed sweep runs the episode again. */
  get start() {
    return this.about?.next.start;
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
    const { events, steps, ...about } = await source.get("run", {
      id: this.id,
      ...this.about?.next,
    });
    if (about.afresh) [this.events, this.steps, this.#latest, this.#images] = [[], [], {}, {}];
    this.about = about;
    this.events = this.events.concat(events);
    this.steps = this.steps.concat(steps);
    for (const event of events) this.#latest[event.event] = event;
  }

  /** Missing images may still come: they are saved after their step, or rendered later. */
  async #fetchImages(step) {
    if (step === null || step < 0 || (this.#images.step === step && this.#images.whole)) return;
    const found = await source.get("images", { id: this.id, step });
    const whole = this.cameras.length > 0 && this.cameras.every((name) => name in found);
    this.#images = { step, found, whole };
  }
}
