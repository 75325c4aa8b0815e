"use strict";
// Elements, tables and units. Text only ever enters a page as a text node, so names from logs stay text.

const DATA = JSON.parse(document.getElementById("data").textContent);
const COLORS = ["blue", "orange", "green", "purple", "red", "teal", "grey"].map((name) => `var(--${name})`);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const card = (title, ...children) => el("section", { class: "card" }, el("h2", {}, title), children);
const columns = (...children) => el("div", { class: "columns" }, children);
const note = (...text) => el("p", { class: "muted" }, text);
const show = (...children) => document.querySelector("main").replaceChildren(...children.flat().filter(Boolean));

function table(head, rows) {
  const line = (tag, cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell ?? "–")));
  return el("table", {}, el("thead", {}, line("th", head)), el("tbody", {}, rows.map((cells) => line("td", cells))));
}

const orDash = (write) => (value) => (value == null ? "–" : write(value));
const format = {
  number: orDash((value) =>
    value.toLocaleString("en", { maximumSignificantDigits: 3, notation: Math.abs(value) >= 1e5 ? "compact" : "standard" })),
  ratio: orDash((value) => value.toFixed(2)),
  share: orDash((value) => `${+(value * 100).toFixed(1)}%`),
  bytes: orDash((value) => {
    const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(value), 1)) / 10), 5);
    return `${+(value / 1024 ** power).toPrecision(3)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
  }),
  duration: orDash((value) => {
    const [unit, seconds] = [["d", 86400], ["h", 3600], ["m", 60]].find(([, size]) => value >= size) ?? ["s", 1];
    return `${+(value / seconds).toPrecision(3)}${unit}`;
  }),
  roughly: orDash((value) => {
    const [unit, seconds] = [["day", 86400], ["hour", 3600]].find(([, size]) => value >= 2 * size) ?? ["minute", 60];
    return Math.max(Math.round(value / seconds), 1).toLocaleString("en", { style: "unit", unit, unitDisplay: "long" });
  }),
  time: orDash((value) => new Date(value * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })),
};
const formatIn = (unit) => ({ seconds: format.duration, bytes: format.bytes })[unit] ?? format.number;

// An error over the yardstick's, coloured by which is smaller.
const verdict = (ratio) =>
  el("span", { class: ratio == null ? "" : ratio < 0.995 ? "good" : ratio > 1.005 ? "bad" : "" }, format.ratio(ratio));

// Calls draw with the JSON at `url` now and again, and says in the header when the daemon stops answering.
async function poll(url, seconds, draw) {
  const status = document.getElementById("status");
  let data;
  try {
    // Resolved without the page's own address, which fetch refuses if it holds a user name.
    const reply = await fetch(new URL(url, location.origin + location.pathname));
    if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
    data = await reply.json();
    status.textContent = `updated ${new Date().toLocaleTimeString()}`;
  } catch (error) {
    status.textContent = `not updating: ${error.message}`;
  }
  status.className = data ? "" : "bad";
  setTimeout(poll, seconds * 1000, url, seconds, draw);
  if (data) draw(data);
}
