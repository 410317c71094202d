// Starts the page, and shows the view that its address names.

import { takeToken } from "./api.js";
import { stop } from "./commands.js";
import { h } from "./dom.js";
import { header } from "./header.js";
import { connect, live, subscription } from "./live.js";
import { explorationView } from "./views/exploration.js";
import { libraryView } from "./views/library.js";
import { runView } from "./views/run.js";
import { sweepView } from "./views/sweep.js";
import { language, loadWords, setLanguage, t } from "./words.js";

const REFRESH_MS = 300;
const SETTLED_REFRESH_MS = 3000;

let bar;
let view;
let viewKey;

function route() {
  const [, name, id, step] = location.hash.split("/");
  return { name: ["runs", "run", "sweep", "exploration"].includes(name) ? name : "live", id, step };
}

function build({ name, id, step }) {
  if (name === "run") return runView(id, false, /^\d+$/.test(step) ? Number(step) : null);
  if (name === "sweep") return sweepView(id);
  if (name === "exploration") return explorationView(id);
  if (name === "runs") return libraryView();
  if (live.run) return runView(live.run.id, true);
  const why = { none: "no_robot", up: "no_task" }[live.link];
  return libraryView(
    why &&
      live.connection === "up" &&
      h("section.card.waiting", h("h2", t(`${why}_title`)), h("p", t(`${why}_note`))),
  );
}

function update() {
  const wanted = route();
  bar.update(wanted.name);
  const about = wanted.name === "live" ? (live.run ?? [live.link, live.connection === "up"]) : null;
  const key = JSON.stringify([wanted, about, language()]);
  if (key !== viewKey) {
    subscription.cameras = false;
    view?.node.remove();
    [view, viewKey] = [build(wanted), key];
    document.body.append(view.node);
    keepFresh(view);
  }
  view.node.hidden = live.connection === "denied";
  view.update();
}

async function keepFresh(shown) {
  while (shown === view && live.connection !== "closed") {
    await shown.refresh();
    await new Promise((wake) =>
      setTimeout(wake, shown.settled() ? SETTLED_REFRESH_MS : REFRESH_MS),
    );
  }
}

/** Switch without a reload, which would stop a robot that this page watches. */
function switchLanguage(code) {
  sessionStorage.setItem("language", code);
  setLanguage(code);
  bar.node.replaceWith((bar = header(switchLanguage)).node);
  update();
}

takeToken();
await loadWords();
bar = header(switchLanguage);
document.body.replaceChildren(bar.node);
addEventListener("hashchange", () => (takeToken() ? location.reload() : update()));
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing && !event.repeat) stop();
});
addEventListener("beforeunload", (event) => {
  if (live.keepsWatch && live.status && !live.status.finished) event.preventDefault();
});
connect(update, () => view.refresh());
// Redraw on a timer too, so that a lost connection shows.
setInterval(update, 500);
update();
