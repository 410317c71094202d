// A run's video, and the offer to render it with the images that were not taken during the run.

import { h, slot } from "./dom.js";
import { source } from "./source.js";
import { said, t } from "./words.js";

/** `refresh` fetches the record anew. */
export function video(record, refresh) {
  const [offer, player] = [slot("div.offer"), slot("div.video")];
  let refusal = null;

  const isRendering = () => Boolean(record.about?.rendering?.doing);

  async function render() {
    refusal = await source.render(record.id).then(
      () => null,
      (error) => error.message,
    );
    await refresh();
  }

  function show(running) {
    const { video: exists, rendering } = record.about ?? {};
    const lacking = !exists && !running && record.steps.length > 0 && record.cameras.length > 0;
    const error = refusal ?? rendering?.error;
    offer.show([lacking, rendering, error], () => {
      if (!lacking) return null;
      return isRendering() ? progress(rendering) : invitation(error, render);
    });
    player.show([exists, record.start], () => exists && screen(record.id));
  }
  return { offer, player, show, isRendering };
}

function invitation(error, onclick) {
  if (!source.render) return h("p.note", t("render_by_command"), " ", h("code", "rpent report ."));
  return h(
    `div.note.${error ? "bad" : "accent"}`,
    h("p", error ? `${t("render_failed")} ${said(error)}` : t("not_rendered")),
    h("button.solid", { onclick }, t("render")),
  );
}

function progress({ doing, done, total }) {
  return h(
    "div.note.accent",
    h("p", t(`rendering_${doing}`, { done, total })),
    h("progress", { ariaLabel: t("render"), ...(total && { value: done, max: total }) }),
  );
}

function screen(id) {
  const player = h("video", { controls: true, muted: true, playsInline: true });
  const card = h("section.card", h("h2", t("video")), player);
  source.video(id).then(
    (address) => (player.src = address),
    (error) => player.replaceWith(h("p.error", said(error.message))),
  );
  return card;
}
