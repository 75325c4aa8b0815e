// The parts that pages are made of. docs/pages.md shows how to use them.

const DATA = JSON.parse(document.getElementById("data").textContent);
const COLORS = ["blue", "orange", "green", "purple", "red", "teal", "grey"].map((name) => `var(--${name})`);

// Each has a sign and a word too, for readers who do not see the colour.
const TONES = { trouble: ["!", "Trouble"], warning: ["!", "Take care"], healthy: ["✓", "All is well"], neutral: ["i", "Answer"] };
const sign = (tone) => el("span", { class: `sign ${tone}`, role: "img", "aria-label": TONES[tone][1], "data-sign": TONES[tone][0] });

const answer = (tone, sentence, ...evidence) =>
  el("section", { class: `answer ${tone}` }, sign(tone), el("div", {}, el("h2", {}, sentence), evidence));

const card = (title, ...children) => el("section", { class: "card", key: title.textContent ?? title }, el("h2", {}, title), children);
const columns = (...children) => el("div", { class: "columns" }, children);
const text = (...words) => el("p", {}, words);
const note = (...words) => el("p", { class: "muted" }, words);
const warning = (...words) => el("p", { class: "caution" }, sign("warning"), el("span", {}, words));
const toned = (tone, ...words) => el("span", { class: `toned ${tone}` }, words);
const more = (summary, ...children) => el("details", {}, el("summary", {}, summary), children);

const stats = (...children) => el("div", { class: "stats" }, children);
const stat = (label, value, ...detail) =>
  el("div", { class: "stat" }, el("div", { class: "muted" }, label), el("div", { class: "figure" }, value), el("div", { class: "muted" }, detail));

// A word that the reader can ask about, by pointing at it, tapping it or pressing Enter on it.
function term(word, meaning) {
  const toggle = ({ currentTarget: button }) => button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") !== "true");
  return el("span", { class: "term" },
    el("button", { type: "button", title: meaning, "aria-expanded": "false", click: toggle }, word), el("span", {}, ` (${meaning})`));
}

// Something to paste elsewhere. navigator.clipboard exists only over HTTPS, and daemons mostly serve plain HTTP.
function snippet(code) {
  const copy = ({ currentTarget: button }) => {
    getSelection().selectAllChildren(button.previousSibling);
    document.execCommand("copy");
  };
  return el("div", { class: "snippet" }, el("pre", {}, code), el("button", { type: "button", click: copy }, "Copy"));
}

// A command or flags within a sentence or a cell. Lines break between its words, and not after a dash.
const inlineCode = (code) => el("code", {}, code.split(" ").map((word, place) => [place > 0 && " ", el("span", {}, word)]));

// A bar that is `share` full, after its label.
const meter = (share, label = format.share(share), tone = "neutral") =>
  el("span", { class: "meter" }, label,
    el("span", { class: `track ${tone}` }, el("span", { style: `width:${100 * Math.min(Math.max(share ?? 0, 0), 1)}%` })));

// An error over the yardstick's, coloured by which is smaller.
const verdict = (ratio) =>
  toned(!isKnown(ratio) ? "" : ratio < 0.995 ? "healthy" : ratio > 1.005 ? "trouble" : "", format.ratio(ratio));

// The same in words: "38% less error".
function errorGain(ratio) {
  if (ratio >= 2) return `${format.number(+ratio.toFixed(1))} times the error`;
  return Math.abs(ratio - 1) < 0.005 ? "The same error" : `${format.share(+Math.min(Math.abs(1 - ratio), 0.999).toFixed(ratio < 0.01 ? 3 : 2))} ${ratio > 1 ? "more" : "less"} error`;
}

// What the reader has chosen stands after the # of the address, so that it can be linked to and Back undoes it.
const chosen = (name) => new URLSearchParams(location.hash.slice(1)).get(name);
const link = (choices, ...words) => el("a", { href: `#${new URLSearchParams(choices)}` }, words);
const back = (words) => el("p", { class: "back" }, link({}, `← ${words}`));

// A drop-down list for chosen(name). An option is a text, or [value, text].
function choice(label, name, options, selected = chosen(name)) {
  const change = ({ target }) => {
    const choices = new URLSearchParams(location.hash.slice(1));
    choices.set(name, target.value);
    leave(target);
    history.pushState(null, "", `#${choices}`);
    redraw();
  };
  const option = ([value, words]) => el("option", { value, selected: `${value}` === `${selected}` }, words);
  return el("label", { class: "choice", key: name }, label, " ",
    el("select", { change }, options.map((one) => option(Array.isArray(one) ? one : [one, one]))));
}
