// Builds the page. A string only ever becomes a text node, so no text can become markup.

/** `h("a.quiet", {href}, "text", child)`. Children that are null or false are left out. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  node.append(...shown(children));
  return node;
}

/** An element whose `show(key, build)` rebuilds it only for a new key, so that clicks survive. */
export function slot(spec, properties = {}) {
  const node = h(spec, properties);
  let current;
  node.show = (key, build) => {
    if (current === (current = JSON.stringify([key]))) return;
    node.replaceChildren(...shown([build()]));
  };
  return node;
}

/** A button for what cannot be undone. It needs a second click; a double click counts once. */
export function carefulButton(spec, label, question, act) {
  const arm = (armed) => {
    button.classList.toggle("armed", armed);
    button.textContent = armed ? question : label;
  };
  const onclick = (event) => {
    if (event.detail > 1) return;
    const confirmed = button.classList.contains("armed");
    arm(!confirmed);
    if (confirmed) act();
    else button.focus();
  };
  const button = h(spec, { onclick, onblur: () => arm(false) }, label);
  return button;
}

/** Scroll up to the task, and so to a request, which stands under it. */
export function showTheTop() {
  document.querySelector(".title")?.scrollIntoView({ block: "end" });
}

/** Names and their values, as a table. */
export function fields(values, ...hidden) {
  const rows = Object.entries(values ?? {}).filter(([name]) => !hidden.includes(name));
  return h(
    "dl.fields",
    rows.map(([name, value]) => [h("dt", name), h("dd", compact(value))]),
  );
}

/** JSON on one line, with numbers to a tenth of a millimetre. */
export function compact(value) {
  if (typeof value === "number") return String(Number(value.toFixed(4)));
  if (Array.isArray(value)) return `[${value.map(compact).join(", ")}]`;
  if (value === null || typeof value !== "object") return String(value);
  return `{${Object.entries(value)
    .map(([key, each]) => `${key}: ${compact(each)}`)
    .join(", ")}}`;
}

function shown(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "");
}
