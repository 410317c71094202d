// Builds the page. A string only ever becomes a text node, so no text can become markup.

/** `h("a.quiet", {href}, "text", child)`. Children that are null or false are left out. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  for (const child of shown(children)) node.append(child);
  return node;
}

/** An element whose `show(key, build)` rebuilds it only for a new key, so that clicks survive. */
export function slot(spec, properties = {}) {
  const node = h(spec, properties);
  let current;
  node.show = (key, build) => {
    if (current === (current = JSON.stringify([key]))) return;
    const focused = node.contains(document.activeElement) && nameOf(document.activeElement);
    node.replaceChildren(...shown([build()]));
    const controls = focused ? [...node.querySelectorAll("a, button, summary, select")] : [];
    controls.find((each) => nameOf(each) === focused)?.focus({ preventScroll: true });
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

/** Wrap a text of limited height, so that it shows the `hint` while some of it is out of view. */
export function hintAtScrolling(text, hint) {
  const more = h("span.more", { hidden: true, ariaHidden: "true" }, hint);
  const check = () => {
    more.hidden = text.scrollHeight - text.scrollTop - text.clientHeight < 4;
    if (!more.hidden) text.tabIndex = 0;
  };
  text.onscroll = check;
  new ResizeObserver(check).observe(text);
  return h("div.scrolling", text, more);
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

/** Each column is its heading, and a function that gives its cell for a row. */
export function table(columns, rows) {
  const head = columns.map(([name]) => h("th", name));
  const cells = (row) => columns.map(([, value]) => h("td", value(row)));
  return h(
    "table.rows",
    h("tr", head),
    rows.map((row) => h("tr", cells(row))),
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

/** What makes a control the same one after its slot is rebuilt, so that it keeps the focus. */
function nameOf(control) {
  return `${control.tagName} ${control.dataset.name ?? control.href ?? control.textContent}`;
}

function shown(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "");
}
