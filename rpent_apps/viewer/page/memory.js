// What a person has typed, opened and scrolled to. It outlasts a reload, Back and a new language.

const kept = new Map();
const nameOf = (key) => JSON.stringify([location.pathname, key]);

export function remember(key, value) {
  kept.set(nameOf(key), value);
  withStorage((storage) => storage.setItem(nameOf(key), JSON.stringify(value)));
}

export function recall(key) {
  const name = nameOf(key);
  return kept.get(name) ?? withStorage((storage) => JSON.parse(storage.getItem(name)));
}

/** Remember how far `node` is scrolled. Call the result to scroll back, once it has its content. */
export function keepScroll(node, key) {
  let restored = false;
  node.addEventListener("scroll", () => {
    if (restored && node.isConnected) remember(key, [node.scrollLeft, node.scrollTop]);
  });
  return () => {
    if (restored || !node.isConnected) return;
    restored = true;
    node.scrollTo(...(recall(key) ?? [0, 0]));
  };
}

/** Remember whether a `details` element is open. */
export function keepOpen(details, key, atFirst = false) {
  details.open = recall(key) ?? atFirst;
  details.firstChild.addEventListener("click", () => remember(key, !details.open));
  return details;
}

/** Remember the text of an input. Its `setText` changes the text and what is remembered. */
export function keepText(input, key) {
  input.value = recall(key) ?? "";
  input.addEventListener("input", () => remember(key, input.value));
  input.setText = (text) => remember(key, (input.value = text));
  return input;
}

/** A sandboxed frame, such as Jupyter's around a report, has no storage. */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}
