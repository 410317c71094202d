// Starts the dashboard, and shows the view that its address names.

import { shrinkImages } from "./cameras.js";
import { h } from "./dom.js";
import { get, post, takeToken, videoUrl } from "./live/api.js";
import { stop } from "./live/commands.js";
import { header } from "./live/header.js";
import { libraryView } from "./live/library.js";
import { oversight } from "./live/oversight.js";
import { connect, live, subscription } from "./live/socket.js";
import { recall, remember } from "./memory.js";
import { source } from "./source.js";
import { comparisonView } from "./views/comparison.js";
import { explorationView } from "./views/exploration.js";
import { runView } from "./views/run.js";
import { sweepView } from "./views/sweep.js";
import { LANGUAGES, language, t, useWords } from "./words.js";

const REFRESH_MS = 300;
const SETTLED_REFRESH_MS = 3000;
const ROUTES = ["runs", "run", "sweep", "exploration", "comparison"];

let bar;
let view;
let viewKey;

function route() {
  const [, name, id, step] = location.hash.split("/");
  return ROUTES.includes(name) ? { name, id, step } : { name: "live" };
}

function build({ name, id, step }) {
  if (name === "run") {
    const onChoose = (chosen) =>
      history.replaceState(null, "", source.address("run", id, chosen ?? undefined));
    const isRunning = () => Boolean(live.status) && live.run.id === id;
    return runView(id, { step: /^\d+$/.test(step) ? Number(step) : null, onChoose, isRunning });
  }
  if (name === "sweep") return sweepView(id);
  if (name === "comparison") return comparisonView(id, { other: step });
  if (name === "exploration") return explorationView(id);
  if (name === "runs") return libraryView();
  if (live.run) {
    const key = ["step", live.run.folder];
    return runView(live.run.id, {
      step: recall(key),
      onChoose: (chosen) => remember(key, chosen),
      isRunning: () => live.link !== "none",
      oversight: oversight(),
    });
  }
  const why = { none: "no_robot", up: "no_task" }[live.link];
  return libraryView(
    why &&
      live.connection === "up" &&
      h("section.card.waiting", h("h2", t(`${why}_title`)), h("p", t(`${why}_note`))),
  );
}

function update() {
  const { name, id, step } = route();
  const about = name === "live" ? (live.run ?? [live.link, live.connection === "up"]) : id;
  const key = JSON.stringify([name, about, language()]);
  if (key !== viewKey) {
    subscription.cameras = false;
    view?.node.remove();
    [view, viewKey] = [build({ name, id, step }), key];
    document.body.append(view.node);
    keepFresh(view);
  }
  view.node.hidden = live.connection === "denied";
  view.update();
  bar.update(name, view.title(), escapeStops());
}

async function keepFresh(shown) {
  while (shown === view && live.connection !== "closed") {
    await shown.refresh();
    await new Promise((wake) =>
      setTimeout(wake, shown.settled() ? SETTLED_REFRESH_MS : REFRESH_MS),
    );
  }
}

/**
 * Esc stops the robot that the page shows or keeps watch over. From the other views it stops only
 * real arms, and only if there is no enlarged image for it to close.
 */
function escapeStops() {
  const { name, id } = route();
  if (name === "live" || live.keepsWatch || (name === "run" && id === live.run?.id)) return true;
  return live.server !== null && !live.simulated && !document.querySelector(".enlarged");
}

function onKey(event) {
  if (event.key !== "Escape" || event.isComposing || event.repeat) return;
  if (escapeStops()) stop();
  shrinkImages();
}

function onAddress({ oldURL }) {
  if (takeToken(new URL(oldURL).hash)) return location.reload();
  viewKey = null;
  update();
}

/** Redraw without a reload, which would end the page's watch and so stop the robot. */
function redraw() {
  bar.node.replaceWith((bar = header(redraw)).node);
  update();
}

/** Every language is loaded now: the dashboard may be gone when the person switches. */
async function loadWords() {
  const load = async (code) => [code, await (await fetch(`page/words/${code}.json`)).json()];
  useWords(Object.fromEntries(await Promise.all(Object.keys(LANGUAGES).map(load))), language());
}

Object.assign(source, {
  get,
  address: (kind, id, step) => `#/${kind}/${id}${step === undefined ? "" : `/${step}`}`,
  video: videoUrl,
  render: (id) => post("render", { id }),
});
takeToken("#/");
await loadWords();
bar = header(redraw);
document.body.replaceChildren(bar.node);
addEventListener("hashchange", onAddress);
addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => {
  if (live.keepsWatch && live.status && !live.status.finished) event.preventDefault();
});
connect(update, () => view.refresh());
// Update on a timer too, so that the page shows when reports have stopped.
setInterval(update, 500);
update();
