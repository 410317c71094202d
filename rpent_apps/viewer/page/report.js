// Starts a static report: one view, drawn from the data in its own file.

import { brand, languageButton } from "./bar.js";
import { shrinkImages } from "./cameras.js";
import { h } from "./dom.js";
import { source } from "./source.js";
import { useWords } from "./words.js";

const embedded = (id) => JSON.parse(document.getElementById(id).textContent);

/** `buildView` is one of the functions in views/. */
export function show(buildView) {
  const content = embedded("content");
  source.get = async (name, query) => {
    if (name === "images") return content.images[query.step];
    if (name !== "run") return content;
    return { ...content, next: { events: 1 }, ...(query.events && { events: [], steps: [] }) };
  };
  source.address = (kind, id, step) => (step === undefined ? id : `${id}#step-${step}`);
  source.video = async () => content.video_file;

  async function draw() {
    const step = location.hash.match(/^#step-(\d+)$/)?.[1];
    const onChoose = (chosen) =>
      history.replaceState(null, "", chosen === null ? "#" : `#step-${chosen}`);
    const view = buildView("", { step: step ? Number(step) : null, onChoose });
    const bar = h("header", h("div.bar", brand(), languageButton(draw)));
    document.body.replaceChildren(bar, view.node);
    await view.refresh();
    document.title = view.title();
  }
  useWords(embedded("words"), navigator.language.startsWith("zh") ? "zh-cn" : "en");
  addEventListener("hashchange", draw);
  addEventListener("keydown", (event) => event.key === "Escape" && shrinkImages());
  draw();
}
