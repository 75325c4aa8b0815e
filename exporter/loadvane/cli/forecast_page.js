const { plots, count, reaching, skipped, explanation, recordColumns } = DATA;
const WRITE = {
  number: format.number,
  bytes: format.bytes,
  bytes_per_second: format.bytes,
  share: format.share,
  percent: orDash((value) => format.share(value / 100)),
};
const likely = (answer) => answer.seconds_to_limit?.["0.5"] != null;
const severalOrigins = new Set(plots.map(({ answer }) => answer.origin)).size > 1;
const sentence = (answer) => answer.text + (severalOrigins ? `, as of ${format.time(answer.origin)}` : "");

function headline() {
  const { answer } = plots[0];
  const figure = el("div", { class: `figure ${likely(answer) ? "bad" : ""}`, style: "overflow-wrap:anywhere;line-height:1.25" },
    sentence(answer));
  const total = answer.limit == null ? `The largest change among ${count} forecasts` : `Likely to reach the limit: ${reaching} of ${count}`;
  return card(count > 1 ? total : "Forecast", figure, answer.notes.map((text) => note(`Note: ${text}.`)));
}

function overview() {
  const rows = plots.map(({ answer, latest }, index) =>
    [el("a", { href: `#plot${index}`, style: "overflow-wrap:anywhere" }, sentence(answer)), el("span", { style: "white-space:nowrap" }, latest)]);
  return plots.length > 2 && card("Worst first", table(["Forecast", "Latest"], rows));
}

function plot({ answer, past, future, record }, index) {
  const series = [
    { name: "10% to 90%", x: future.x, low: future.low, high: future.high, color: COLORS[1] },
    { name: answer.unit === "bytes_per_second" ? "history, per second" : "history", ...past, color: COLORS[0] },
    { name: "forecast", x: future.x, y: future.y, color: COLORS[1] },
  ];
  if (answer.limit != null) {
    series.push({ name: "limit", x: [past.x[0], future.x.at(-1)], y: [answer.limit, answer.limit], color: "var(--red)", dashed: true });
  }
  const tested = answer.track_record;
  const head = recordColumns.map((name) => (name === "predict_linear" ? `${name} [${format.duration(tested?.predict_linear_range)}]` : name));
  const section = card(sentence(answer),
    answer.labels && el("p", { class: "muted", style: "overflow-wrap:anywhere" }, answer.series),
    answer.notes.map((text) => note(`Note: ${text}.`)),
    chart({ series, yFormat: WRITE[answer.unit], marker: answer.origin }),
    tested ? [note(`Mean errors on its own history, ${format.duration(tested.ahead)} ahead:`), table(head, [record])]
      : note("The history is too short to test the forecast on."));
  section.id = `plot${index}`;
  return section;
}

const [first, ...others] = plots.map(plot);
const rest = others.length > 0 && columns(others);
if (rest) rest.style.gridTemplateColumns = "repeat(auto-fit, minmax(min(520px, 100%), 1fr))";
const leftOut = skipped.length > 0 && card(`Not forecast: ${skipped.length}`,
  table(["Series", "Why"], skipped.slice(0, 100).map(({ name, reason }) => [name, reason])));
show(headline(), first, overview(), rest, leftOut, card("How to read this", explanation.map((line) => note(line))));
