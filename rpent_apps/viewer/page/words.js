// The page's languages. Each has a file in words/.

import { recall } from "./memory.js";

export const LANGUAGES = { en: "English", "zh-cn": "中文" };

let books;
let book;

export const language = () => document.documentElement.lang;

/** `all` has each language's file. The person's own choice goes before the language `given`. */
export function useWords(all, given) {
  books = all;
  setLanguage(recall("language") ?? given);
}

export function setLanguage(code) {
  document.documentElement.lang = code;
  const compiled = ([pattern, translation]) => [new RegExp(`^${pattern}$`, "s"), translation];
  book = { ...books[code], sentences: Object.entries(books[code].sentences).map(compiled) };
}

export function t(key, values = {}) {
  return book.page[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

/** One of the record's own words, like a stop reason or a verdict. */
export function term(word) {
  return Object.hasOwn(book.terms, word) ? book.terms[word] : String(word).replaceAll("_", " ");
}

/**
 * A sentence that a server wrote. One that the language does not know stays in English.
 * In a translation, `$1` is a part of the sentence as it is, `@1` that part translated in turn, and
 * `#1` that part as a term.
 */
export function said(sentence) {
  const text = String(sentence ?? "");
  for (const [pattern, translation] of book.sentences) {
    const parts = text.match(pattern);
    const fill = (_, how, n) => FILLS[how](parts[n] ?? "");
    if (parts) return translation.replace(/([$@#])(\d)/g, fill);
  }
  return text;
}

const FILLS = { $: String, "@": said, "#": (words) => term(words.replaceAll(" ", "_")) };

export const count = (number) => number.toLocaleString("en");

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function dateAndTime(seconds) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  return new Date(1000 * seconds).toLocaleString(language(), style);
}
