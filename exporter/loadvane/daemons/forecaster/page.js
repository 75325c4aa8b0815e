const WRITE = {
  number: format.number,
  bytes: format.bytes,
  bytes_per_second: orDash((value) => `${format.bytes(value)}/s`),
  share: format.share,
  percent: orDash((value) => format.share(value / 100)),
};
const SUBJECTS = {
  inodes: "The inode table of", volumes: "The volume", memory: "Memory on", cpu: "CPU on", network: "The link",
  pressure: "The pressure of", cluster_cpu: "Requested CPU of", cluster_memory: "Requested memory of",
};
const WRAP = "overflow-wrap:anywhere";
const summary = el("div"), detail = el("div"), list = el("div"), health = el("div");
const search = el("input", { type: "search", placeholder: "Filter by label or entry", "aria-label": "Filter", input: filter });
let overview, rows = [], chosen, shown = 15;

const plural = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 || word === "series" ? "" : "s"}`;
const nowrap = (text, style = "") => el("span", { class: style, style: "white-space:nowrap" }, text);
const times = (row) => ["0.1", "0.5", "0.9"].map((chance) => row.seconds_to_limit[chance]);
const address = (row) => `${row.forecast}/${row.id}`;

function span(seconds) {
  const [word, size] = [["day", 86400], ["hour", 3600]].find(([, size]) => seconds >= 2 * size) ?? ["minute", 60];
  return plural(Math.round(seconds / size), word);
}

function subject({ forecast, name }) {
  if (forecast === "filesystems" || forecast === name) return name;
  return SUBJECTS[forecast] ? `${SUBJECTS[forecast]} ${name}` : `${forecast} (${name})`;
}

function sentence(row) {
  const [early, likely, late] = times(row), limit = WRITE[row.unit](row.limit), name = subject(row);
  if (row.limit == null) return `${name} is at ${WRITE[row.unit](row.value)}, and has no limit`;
  const [does, toDo, done] = row.unit === "share" && row.limit === 1 && row.above ? ["is full", "be full", "is full now"]
    : row.above ? [`reaches ${limit}`, `reach ${limit}`, `has reached ${limit}`]
    : [`falls to ${limit}`, `fall to ${limit}`, `has fallen to ${limit}`];
  if (early == null) return `${name} is unlikely to ${toDo} within 30 days`;
  if (likely == null) return `${name} may ${toDo} in ${span(early)} (1 chance in 10)`;
  if (likely === 0) return `${name} ${done}`;
  const [from, to] = [span(early), late == null ? "over 30 days" : span(late)];
  const [count, unit] = from.split(" "), range = `${to.includes(unit) ? count : from} to ${to}`;
  return `${name} ${does} in ${span(likely)}${from === to ? "" : ` (${range})`}`;
}

function headline({ entries, series: [first], reaching }) {
  const total = entries.reduce((sum, entry) => sum + entry.series, 0);
  const failing = entries.filter((entry) => entry.error), waiting = entries.filter((entry) => !entry.ready && !entry.error);
  const whole = !failing.length && !waiting.length && !entries.some((entry) => entry.dropped);
  const [text, style] = first && times(first)[0] != null ? [sentence(first), reaching ? "bad" : ""]
    : first?.limit != null ? [`Nothing ${whole ? "" : "that is forecast "}is likely to run out within 30 days`, whole ? "good" : ""]
    : first ? ["No series has a limit", ""]
    : failing.length ? ["There are no fresh forecasts", "bad"]
    : [waiting.length ? "Fetching history" : "No query gives a series with an hour of history", ""];
  return card("What runs out first",
    el("div", { class: `figure ${style}`, style: `${WRAP};line-height:1.25;margin-bottom:8px` }, text),
    total > 0 && note(`Likely to reach a limit within 30 days: ${reaching} of ${plural(total, "series")}.`),
    waiting.length > 0 && note(`Not forecast yet: ${waiting.map((entry) => entry.name).join(", ")}.`),
    [...new Set(failing.map((entry) => entry.error))].map((error) => el("p", { class: "bad", style: WRAP },
      `${failing.filter((entry) => entry.error === error).map((entry) => entry.name).join(", ")}: ${error}`)));
}

function drawList() {
  const line = (row) => {
    const [early, likely] = times(row);
    const left = likely === 0 ? "now" : likely != null ? span(likely) : early != null ? `maybe ${span(early)}` : null;
    const link = el("a", { href: `#${address(row)}`, style: WRAP }, row.name);
    return [el("span", {}, link, " ", el("span", { class: "muted" }, row.forecast)),
      left && nowrap(left, likely != null ? "bad" : ""),
      nowrap(WRITE[row.unit](row.value)), nowrap(WRITE[row.unit](row.limit))];
  };
  const more = el("button", { click: () => ((shown = Infinity), drawList()) }, "Show more");
  list.replaceChildren(rows.length ? table(["Series", "Time left", "Now", "Limit"], rows.slice(0, shown).map(line), { pageSize: 100 })
    : note("No series."), rows.length > shown ? more : "");
}

function accuracy({ entries }) {
  const line = (entry) => {
    const state = entry.error ? nowrap("failing", "bad") : entry.ready ? plural(entry.series, "series") : `${format.share(entry.fetched)} fetched`;
    const name = el("span", { title: entry.query }, el("b", {}, entry.name), " ", nowrap(state, "muted"),
      entry.dropped > 0 && el("span", { class: "bad" }, `, ${entry.dropped} left out`));
    const scores = entry.accuracy.filter((score) => score.count);
    return scores.length ? scores.map((score, place) => [place ? "" : name, format.duration(score.horizon),
      verdict(score.error_ratio), `${Math.round(100 * score.coverage)}% of ${score.count}`]) : [[name, null, null, null]];
  };
  const isEmpty = (entry) => entry.ready && !entry.series && !entry.error;
  const empty = entries.filter(isEmpty).map((entry) => entry.name);
  return card("Live accuracy",
    table(["Entry", "Ahead", "Error", "In band"], entries.filter((entry) => !isEmpty(entry)).flatMap(line)),
    note("Forecasts that fell due in the last week. An error under 1 beats repeating the last day. The band should hold about 80%."),
    empty.length > 0 && note(`No series: ${empty.join(", ")}.`));
}

const getJson = (path, query) => fetch(new URL(`${path}?${new URLSearchParams(query)}`, location.origin + location.pathname))
  .then((reply) => (reply.ok ? reply.json() : null), () => null);

async function drawDetail() {
  const known = [...rows, ...overview.series, ...(chosen ? [chosen] : [])];
  const row = (chosen = known.find((one) => `#${address(one)}` === location.hash) ?? overview.series[0]);
  const found = row && await getJson("api/v1/path", { forecast: row.forecast, id: row.id });
  if (row !== chosen) return;
  detail.hidden = !found;
  if (!found) return;
  const { history, path, origin } = found;
  const ahead = Math.min(Math.max(1.5 * (times(row)[1] ?? times(row)[0] ?? 0) || 7 * 86400, 86400), 30 * 86400);
  const first = Math.max(history.values.length - Math.ceil(Math.max(2 * ahead, 3 * 86400) / history.step), 0);
  const y = history.values.slice(first), x = y.map((_, index) => history.start + (first + index) * history.step);
  const series = [{ name: "history", x, y, color: COLORS[0] }];
  if (path) {
    const cut = (values) => values.filter((_, index) => path.times[index] <= origin + ahead);
    const [future, low, median, high] = [path.times, ...["0.1", "0.5", "0.9"].map((level) => path.quantiles[level])].map(cut);
    series.push({ name: "forecast", x: future, y: median, color: COLORS[1] }, { name: "10% to 90%", x: future, low, high, color: COLORS[1] });
  }
  if (row.limit != null) series.push({ name: "limit", x: [x[0], origin + ahead], y: [row.limit, row.limit], color: "var(--red)", dashed: true });
  detail.replaceChildren(card(sentence(row),
    el("p", { class: "muted", style: WRAP }, Object.entries(row.labels).map(([name, value]) => `${name}="${value}"`).join(", ")),
    chart({ series, yFormat: WRITE[row.unit], marker: origin, height: 260 })));
}

async function filter() {
  const text = search.value, found = text ? await getJson("api/v1/forecasts", { search: text }) : overview;
  if (text !== search.value) return;
  rows = found?.series ?? [];
  drawList();
}

addEventListener("hashchange", () => drawDetail().then(() => detail.scrollIntoView({ block: "nearest" })));
show(summary, detail, columns(card("Most urgent first", el("p", {}, search), list), health));
poll("api/v1/forecasts", 15, (data) => {
  overview = data;
  summary.replaceChildren(headline(data));
  health.replaceChildren(accuracy(data));
  filter().then(drawDetail);
});
