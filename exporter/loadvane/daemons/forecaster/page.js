const DAY = 86400;
const SHORT_LIST = 1000; // series; a longer list is fetched only as often as the forecasts are made

const address = (row) => ({ forecast: row.forecast, id: row.id });
const names = (entries) => entries.map((entry) => entry.name).join(", ");

function headline(overview) {
  const { tone, sentence } = forecasterAnswer(overview), { entries, reaching, series: [first] } = overview;
  const failing = entries.filter((entry) => entry.error), waiting = entries.filter((entry) => !entry.ready && !entry.error);
  const errors = [...new Set(failing.map((entry) => entry.error))];
  return answer(tone, sentence,
    first && text(`Likely to reach a limit within 30 days: ${format.count(reaching)} of ${plural(seriesCount(overview), "series", "series")}.`,
      sentence.includes(" to ") && sentence.endsWith(").") && " The range in brackets should hold 8 times in 10."),
    waiting.length > 0 && note(`Not forecast yet: ${names(waiting)}.`),
    errors.map((error) => warning(`${names(failing.filter((entry) => entry.error === error))}: ${error}`)),
    entries.map((entry) => entry.dropped > 0 && warning(`${entry.name}: ${plural(entry.dropped, "series", "series")} left out, over max_series.`)));
}

function pathChart(row) {
  const found = live(`api/v1/path?${new URLSearchParams(address(row))}`, 60);
  if (!found) return el("p", { class: "muted", style: "height:290px" }, found === null ? "It has no fresh forecast." : "Loading…");
  const { history, path, origin } = found, [early, likely] = limitTimes(row);
  const ahead = Math.min(Math.max(1.5 * (likely ?? early ?? 0) || 7 * DAY, DAY / 2), 30 * DAY);
  const first = Math.max(history.values.length - Math.ceil(Math.max(2 * ahead, 2 * DAY) / history.step), 0);
  const y = history.values.slice(first), x = y.map((_, index) => history.start + (first + index) * history.step);
  const cut = (values) => values.filter((_, index) => path.times[index] <= origin + ahead);
  const [future, low, median, high] = path ? [path.times, ...["0.1", "0.5", "0.9"].map((level) => path.quantiles[level])].map(cut) : [];
  const missed = likely > 0 && median?.every((value) => (row.above ? value < row.limit : value > row.limit));
  const plot = chart({
    yFormat: formatIn(row.unit), marker: origin, height: 260, limits: [row.limit != null && { name: "limit", y: row.limit }],
    series: [
      { name: "measured", x, y, color: COLORS[0] },
      path && { name: "forecast", x: future, y: median, color: COLORS[1] },
      path && { name: "80% range", x: future, low, high, color: COLORS[1] },
    ],
  });
  return [plot, missed && note("The line is the likeliest value at each time, and stays clear of the limit. One peak is enough to reach it, and peaks go beyond the line.")];
}

function list(rows, total) {
  const timeLeft = (row) => {
    const [early, likely] = limitTimes(row);
    if (row.limit == null) return "no limit";
    return toned(early != null && seriesAnswer(row).tone,
      likely === 0 ? "none" : likely != null ? format.roughly(likely) : early != null ? `maybe ${format.roughly(early)}` : "over 30 days");
  };
  const urgency = (row) => limitTimes(row)[1] ?? (limitTimes(row)[0] == null ? (row.limit == null ? null : 62 * DAY) : 31 * DAY + limitTimes(row)[0]);
  return card("Every series", rows.length < total && note(`The ${rows.length} most urgent. The others are loading…`), table([
    { title: "Series", value: "name", cell: (row) => link(address(row), row.name) },
    { title: "Kind", value: "forecast", help: "the preset, or the entry in the settings, that the series comes from." },
    { title: "Time left", value: urgency, format: format.roughly, cell: timeLeft, help: "until the limit is more likely reached than not. “Maybe” is 1 chance in 10." },
    { title: "Now", value: "value", cell: (row) => (row.unit === "share" ? meter(row.value) : formatIn(row.unit)(row.value)) },
    { title: "Limit", value: "limit", cell: (row) => formatIn(row.unit)(row.limit) },
  ], rows, {
    sort: "Time left", descending: false, empty: "No series.", key: (row) => `${row.forecast} ${row.id}`,
    keywords: (row) => Object.entries(row.labels).map(([name, value]) => `${name}="${value}"`).join(" "),
  }));
}

function accuracy(entries) {
  const rows = entries.flatMap((entry) => entry.accuracy.filter((score) => score.count).map((score) => ({ ...score, name: entry.name })));
  const empty = entries.filter((entry) => entry.ready && !entry.series && !entry.error);
  return card("Can I trust it?",
    rows.length > 0 && note("These forecasts fell due in the last week, and were checked against what happened."),
    table([
      { title: "Kind", value: "name" },
      { title: "Ahead", value: "horizon", format: format.duration },
      { title: "Checked", value: "count", format: format.count },
      { title: "Error", value: "error_ratio", format: verdict, help: "over that of repeating the last day. Below 1 is better." },
      { title: "Held", value: "coverage", format: format.share, help: "how often the value lay within the 80% range." },
    ], rows, { empty: "It is too early to say. Each forecast is checked when its time comes, and none has come yet.", key: (row) => `${row.name} ${row.horizon}` }),
    empty.length > 0 && note(`Prometheus has no series for: ${names(empty)}.`));
}

function detail(row, entry) {
  const { tone, sentence } = seriesAnswer(row), likely = limitTimes(row)[1];
  return [
    answer(tone, sentence, text(`It is at ${formatIn(row.unit)(row.value)} now.`, likely > 0 && ` The likely time is ${format.moment(row.due)}.`),
      entry.error && warning(entry.error)),
    card("History and forecast", pathChart(row)),
    columns(accuracy([entry]), card("Where it comes from",
      table(["Label", "Value"], Object.entries(row.labels), { empty: "It has no labels." }), more("The query", snippet(entry.query)))),
  ];
}

page(() => {
  const overview = live("api/v1/forecasts", 15);
  if (!overview) return note("Loading…");
  const total = seriesCount(overview), [first] = overview.series;
  const all = total > overview.series.length ? live("api/v1/forecasts?limit=all", total > SHORT_LIST ? 300 : 15) : overview;
  if (!chosen("id")) {
    return [headline(overview), first && card("The most urgent", text(link(address(first), subject(first))), pathChart(first)),
      list((all ?? overview).series, total), accuracy(overview.entries)];
  }
  const isChosen = (row) => row.id === chosen("id") && row.forecast === chosen("forecast");
  const source = [overview, all].find((one) => one?.series.some(isChosen)), row = source?.series.find(isChosen);
  return [back("All series"), row
    ? detail({ ...row, due: source.time + limitTimes(row)[1] }, source.entries.find((entry) => entry.name === row.forecast))
    : all ? answer("warning", "This series has no fresh forecast.") : note("Loading…")];
});
