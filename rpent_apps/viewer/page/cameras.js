// A row of camera images. Each says whether it is live, recorded or out of date.

import { h, slot } from "./dom.js";
import { t } from "./words.js";

export function cameras() {
  const node = slot("div.cameras");
  let tiles = [];

  /** `kind` is live, recorded or stale, `label` goes on each image, and `marks` are by camera. */
  function show(names, images, kind, label, marks = new Map()) {
    node.show(names, () => (tiles = names.map(tile)).map(({ figure }) => figure));
    node.dataset.kind = kind;
    node.dataset.count = names.length;
    for (const { name, image, badge, figure, mark } of tiles) {
      const source = Object.hasOwn(images, name) ? images[name] : null;
      if (source && image.getAttribute("src") !== source) image.src = source;
      if (badge.textContent !== label) badge.textContent = label;
      figure.classList.toggle("empty", !source);
      mark((source && marks.get(name)) || []);
    }
  }

  /** Resolves once the images have their sizes. */
  const loaded = () => Promise.allSettled(tiles.map(({ image }) => image.decode()));
  return { node, show, loaded };
}

export function shrinkImages() {
  document.querySelectorAll(".enlarged").forEach((figure) => figure.classList.remove("enlarged"));
}

function tile(name) {
  const image = h("img", { alt: name, onload: () => mark(latest) });
  const badge = h("span.badge");
  const overlay = slot("span.marks");
  const onclick = () => figure.classList.toggle("enlarged");
  const frame = h(
    "button",
    { onclick, title: t("enlarge") },
    image,
    h("span.missing", t("no_image")),
  );
  const figure = h("figure", frame, overlay, badge, h("figcaption", name));
  let latest = [];

  /** The overlay takes the image's own shape, so a pixel's place in it is a share of its size. */
  function mark(marks) {
    latest = marks;
    const { naturalWidth: width, naturalHeight: height } = image;
    overlay.show([marks, width, height], () => {
      if (!width || !marks.length) return null;
      const picture = h(
        "span",
        marks.map((each) => dot(each, width, height)),
      );
      picture.style.setProperty("--shape", width / height);
      return picture;
    });
  }
  return { name, image, badge, figure, mark };
}

function dot({ id, point: [row, column], isPart }, width, height) {
  const node = h(`span.mark.${isPart ? "part" : ""}`, id);
  node.style.left = `${(100 * (column + 0.5)) / width}%`;
  node.style.top = `${(100 * (row + 0.5)) / height}%`;
  return node;
}
