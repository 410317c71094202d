// A row of camera images. Each says whether it is live, recorded or out of date.

import { h, slot } from "./dom.js";
import { t } from "./words.js";

export function cameras() {
  const node = slot("div.cameras");
  let tiles = [];

  /** `kind` is live, recorded or stale, and `label` goes on each image. */
  function show(names, images, kind, label) {
    node.show(names, () => (tiles = names.map(tile)).map(({ figure }) => figure));
    node.dataset.kind = kind;
    node.dataset.count = names.length;
    for (const { name, image, badge, figure } of tiles) {
      const source = Object.hasOwn(images, name) ? images[name] : null;
      if (source && image.src !== source) image.src = source;
      if (badge.textContent !== label) badge.textContent = label;
      figure.classList.toggle("empty", !source);
    }
  }
  return { node, show };
}

function tile(name) {
  const image = h("img", { alt: name });
  const badge = h("span.badge");
  const onclick = () => figure.classList.toggle("enlarged");
  const frame = h(
    "button",
    { onclick, title: t("enlarge") },
    image,
    h("span.missing", t("no_image")),
  );
  const figure = h("figure", frame, badge, h("figcaption", name));
  return { name, image, badge, figure };
}
