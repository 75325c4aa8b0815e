const { rows, plots, skipped } = DATA;
const SHOWN_PLOTS = 5; // on the first screen; the others are reached from the table

const timeLeft = (row, chance = "0.5") => row.seconds_to_limit?.[chance];
const toneOf = (row) => (row.limit == null ? "neutral" : timeLeft(row) != null ? "trouble" : timeLeft(row, "0.1") != null ? "warning" : "healthy");
const severalOrigins = new Set(rows.map(({ origin }) => origin)).size > 1;
const sentence = (row) => `${row.text}${severalOrigins ? `, as of ${format.time(row.origin)}` : ""}.`;
const cautions = (row) => row.notes.map((words) => warning(`${row.name}: ${words}.`));
const basis = (row) => note(`From the samples up to ${format.time(row.origin)}.`, /\(.+ to .+\)/.test(row.text) && " A range in brackets should hold 8 times in 10.");

function headline() {
  const [first] = rows, reaching = rows.filter((row) => timeLeft(row) != null).length;
  const incomplete = toneOf(first) === "healthy" && (skipped.length > 0 || rows.some((row) => row.limit == null));
  return answer(incomplete ? "warning" : toneOf(first), sentence(first),
    rows.length > 1 && text(first.limit == null ? `That is the largest change among ${plural(rows.length, "forecast")}.`
      : `Likely to reach the limit: ${format.count(reaching)} of ${plural(rows.length, "forecast")}.`),
    cautions(first), skipped.length > 0 && warning(`${plural(skipped.length, "series", "series")} could not be forecast.`), basis(first));
}

function record({ track_record: tested, unit }) {
  if (!tested) return note("The history is too short to test the forecast on.");
  return [
    note(`Tested three times on its own history, ${format.roughly(tested.ahead)} ahead. The 80% range held ${format.share(tested.coverage)} of the values.`),
    table(["Method", { title: "Mean error", format: formatIn(unit) }], [
      ["This forecast", tested.error],
      ["Repeating the last day", tested.last_day_error],
      [term("predict_linear", `Prometheus's straight line, over its best range here: ${format.duration(tested.predict_linear_range)}`), tested.predict_linear_error],
    ], { fixed: true }),
  ];
}

const pathChart = ({ answer: row, past, future }, height) => chart({
  yFormat: formatIn(row.unit), marker: row.origin, markerLabel: "forecast from", height, limits: [row.limit != null && { name: "limit", y: row.limit }],
  series: [
    { name: "measured", ...past, color: COLORS[0] },
    { name: "forecast", x: future.x, y: future.y, color: COLORS[1] },
    { name: "80% range", x: future.x, low: future.low, high: future.high, color: COLORS[1] },
  ],
});

const evidence = (plot) => card(plot.answer.name, plot.answer.labels && note(plot.answer.series), pathChart(plot, 280), record(plot.answer));

const list = () => card("Every forecast, worst first",
  table([
    { title: "Forecast", value: sentence, cell: (row) => (row.plot == null ? sentence(row) : link({ plot: row.plot }, sentence(row))) },
    rows.some((row) => row.limit != null) && {
      title: "Time left", value: (row) => timeLeft(row), format: format.roughly, help: "until the limit is more likely reached than not.",
      cell: (row) => toned(timeLeft(row) != null && "trouble", timeLeft(row) === 0 ? "none" : format.roughly(timeLeft(row))),
    },
    { title: "Latest", value: "latest", cell: (row) => formatIn(row.unit)(row.latest) },
    rows.some((row) => row.notes.length) && { title: "Notes", value: (row) => row.notes.join("; ") },
  ], rows, { keywords: (row) => row.name }),
  rows.length > plots.length && note(`The worst ${plots.length} have a chart.`));

page(() => {
  const plot = plots[Number.parseInt(chosen("plot"))];
  if (plot) return [back("All forecasts"), answer(toneOf(plot.answer), sentence(plot.answer), cautions(plot.answer), basis(plot.answer)), evidence(plot)];
  const others = plots.slice(1, SHOWN_PLOTS).map((one) => card(sentence(one.answer), pathChart(one, 200)));
  return [
    headline(), evidence(plots[0]), rows.length > 1 && list(), columns(others.slice(0, 2)), columns(others.slice(2)),
    skipped.length > 0 && card("Not forecast", table([{ title: "Series", value: "name" }, { title: "Why", value: "reason" }], skipped)),
  ];
});
