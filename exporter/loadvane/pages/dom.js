// Builds elements, and brings those on the page up to date. Text only enters a page as a text node, so it stays text.

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

// An attribute whose value is a function handles the event of that name.
function fill(node, attributes, children) {
  node.handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[`on${name}`] = node.handlers[`on${name}`] = value;
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A chart or a table. It draws its `spec`, and keeps what the reader did to it when it gets a new one.
class Widget extends HTMLElement {
  static create(tag, attributes, spec) {
    return Object.assign(el(tag, attributes), { spec });
  }

  #observer = new ResizeObserver(() => this.clientWidth !== this.width && requestAnimationFrame(() => this.#resize()));

  #resize() {
    this.width = this.clientWidth;
    this.classList.remove("stacked");
    this.draw();
  }

  connectedCallback() {
    this.#observer.observe(this);
    queueMicrotask(() => this.#resize()); // by then its neighbours are in place, which decides its width
  }

  disconnectedCallback() {
    this.#observer.disconnect();
  }
}

const SET_BY_READER = new Set(["open", "aria-expanded"]);
const identity = (node) => `${node.nodeName} ${node.getAttribute?.("key") ?? (node.nodeName === "TD" ? "" : node.classList?.[0]) ?? ""}`;

// Replaces only the characters that differ, so that a selection around them stays.
function patchText(node, text) {
  const old = node.data, shorter = Math.min(old.length, text.length);
  let [start, end] = [0, 0];
  while (start < shorter && old[start] === text[start]) start++;
  while (end < shorter - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  if (old !== text) node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

function patchNode(node, fresh) {
  if (node === fresh) return;
  if (node instanceof Text) return patchText(node, fresh.data);
  if (node instanceof Widget) {
    node.spec = fresh.spec;
    return node.draw();
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (SET_BY_READER.has(name) || value === node.getAttribute(name)) continue;
    if (value == null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  for (const name in { ...node.handlers, ...fresh.handlers }) node[name] = fresh.handlers[name] ?? null;
  node.handlers = fresh.handlers;
  const { selectedIndex } = fresh;
  patch(node, [...fresh.childNodes]);
  if (node instanceof HTMLSelectElement && node.selectedIndex !== selectedIndex) node.selectedIndex = selectedIndex;
}

// Makes the children of `parent` look like `children`. A node with the same tag and `key` (or else first class) is
// changed in place, which keeps focus, selection and scroll.
function patch(parent, ...children) {
  const unused = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    if (!unused.has(identity(node))) unused.set(identity(node), []);
    unused.get(identity(node)).push(node);
  }
  const pairs = present(children).map((child) => {
    const fresh = child instanceof Node ? child : new Text(child);
    return [unused.get(identity(fresh))?.pop() ?? fresh, fresh];
  });
  for (const node of [...unused.values()].flat()) node.remove();
  const focused = document.activeElement;
  let next = parent.firstChild;
  for (const [node, fresh] of pairs) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    patchNode(node, fresh);
  }
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}
