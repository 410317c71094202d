// What the top bars of the dashboard and of a report have in common.

import { h } from "./dom.js";
import { remember } from "./memory.js";
import { LANGUAGES, language, setLanguage } from "./words.js";

export function brand() {
  const src = document.querySelector("link[rel=icon]").href;
  return h("span.brand", h("img", { src, alt: "" }), "rpent");
}

/** `redraw` is called once the language has changed. */
export function languageButton(redraw) {
  const other = Object.keys(LANGUAGES).find((code) => code !== language());
  const onclick = () => {
    remember("language", other);
    setLanguage(other);
    redraw();
    document.querySelector(".language").focus();
  };
  return h("button.language", { lang: other, onclick }, LANGUAGES[other]);
}
