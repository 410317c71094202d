// The page's languages. Each has a file in words/.

export const LANGUAGES = { en: "English", "zh-cn": "中文" };

const books = {};
let book;

export const language = () => document.documentElement.lang;

/** Load every language now: the dashboard may be gone when the person switches. */
export async function loadWords() {
  const load = async (code) =>
    (books[code] = await (await fetch(`page/words/${code}.json`)).json());
  await Promise.all(Object.keys(LANGUAGES).map(load));
  setLanguage(sessionStorage.getItem("language") ?? language());
}

export function setLanguage(code) {
  document.documentElement.lang = code;
  book = books[code];
}

export function t(key, values = {}) {
  return book.page[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

/** One of the record's own words, like a stop reason or a verdict. */
export function term(word) {
  return Object.hasOwn(book.terms, word) ? book.terms[word] : String(word).replaceAll("_", " ");
}

/** A sentence that a server wrote. One that the language does not know stays in English. */
export function said(sentence) {
  const text = String(sentence ?? "");
  for (const [pattern, translation] of Object.entries(book.sentences)) {
    const whole = new RegExp(`^${pattern}$`, "s");
    if (whole.test(text)) return text.replace(whole, translation);
  }
  return text;
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function dateAndTime(seconds) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  return new Date(1000 * seconds).toLocaleString(language(), style);
}
