const SIGNALS = {
  free_mem: { title: "Free memory", write: format.bytes, meaning: "what new programs can have, including cache that can be dropped" },
  cpu_idle: { title: "Idle CPU", write: format.share, meaning: "the share of all CPUs' time that nothing uses" },
  load_avg: { title: "Load average", write: format.number, meaning: "tasks that run or wait for a CPU or a disk, averaged over a minute" },
};
const KIND_COLORS = [COLORS[2], COLORS[3], COLORS[6]];

const described = (name) => SIGNALS[name] ?? { title: name, write: format.number };
const inOrder = (signals) => [...new Set([...Object.keys(SIGNALS), ...Object.keys(signals)])].filter((name) => name in signals);

function signalCard(report, name) {
  const { title, write, meaning } = described(name), signal = report.signals[name];
  const range = (index) => (signal.lower[index] == null ? "not yet" : `${write(signal.lower[index])} to ${write(signal.upper[index])}`);
  const rows = Object.values(report.horizons).map((seconds, index) =>
    [format.duration(seconds), signal.predicted[index], range(index), signal.coverage[index]]);
  return card(meaning ? term(title, meaning) : title,
    el("div", { class: "figure" }, write(signal.now), name === "free_mem" && isKnown(signal.ceiling) && el("small", {}, ` of ${write(signal.ceiling)}`)),
    signalChart(report, signal, write),
    table([
      "In", { title: "Forecast", format: write }, { title: "90% range", format: (words) => words },
      { title: "Held", format: format.share, help: "how often the value lay within that range lately." },
    ], rows, { fixed: true }));
}

// Each method's squared error over that of `last`, by horizon.
function errorRatios({ mean_squared_error: errors }) {
  return Object.entries(errors).map(([name, own]) => {
    const ratios = own.map((error, index) => (errors.last[index] && error != null ? error / errors.last[index] : null));
    const known = ratios.filter(isKnown);
    return { name, ratios, overall: known.length ? known.reduce((product, ratio) => product * ratio) ** (1 / known.length) : null };
  });
}

function trust(report) {
  const seconds = Object.values(report.horizons), names = inOrder(report.signals);
  const summary = (name) => {
    const signal = report.signals[name], { overall } = errorRatios(signal).find((one) => one.name === signal.method);
    const unscored = signal.mean_squared_error.last.every((error) => error == null);
    return stat(described(name).title, overall != null ? toned(overall > 1.005 ? "warning" : "", errorGain(overall)) : unscored ? "Not yet known" : "No change",
      overall != null ? ["Method ", methodTerm(signal.method), ", against assuming no change."]
        : unscored ? `The first forecast is checked after ${format.roughly(seconds[0])}.` : "It has been constant, so there is nothing to compare.");
  };
  const ranking = (name) => el("div", {}, el("h3", {}, described(name).title), table([
    { title: "Method", value: "name", cell: (row) => methodTerm(row.name) },
    ...seconds.map((ahead, index) => ({ title: format.duration(ahead), value: (row) => row.ratios[index], format: verdict })),
  ], errorRatios(report.signals[name]).sort((a, b) => (a.overall ?? 1) - (b.overall ?? 1))));
  return card("Can I trust it?",
    stats(names.map(summary)),
    note("Each forecast is checked when its time comes. These are squared errors, mostly of the last six hours."),
    more("Compare the methods",
      note("Each figure is a method's error, so far ahead, over that of ", el("code", {}, "last"), ", which assumes no change. Below 1 is better."),
      columns(names.map(ranking))));
}

function freeHours(days, { free_hours: spans }) {
  const at = (hour) => format.clock(days.midnight + hour * 3600);
  if (!spans.length) return "never";
  return spans.map(([start, end]) => (end - start === 24 ? "all day" : `${at(start)} to ${at(end)}`)).join(", ");
}

function typicalDays(days, name) {
  const { title, write } = described(name);
  const { typical_days: found, today, expected } = days.signals[name];
  const kinds = found.length > 1 ? found : [{ ...found[0], name: "Any day" }]; // it stands for the weekdays not yet seen too
  const times = kinds[0].values.map((_, step) => days.midnight + step * days.step);
  const likeliest = kinds.reduce((best, kind) => (kind.match > best.match ? kind : best));
  const share = kinds[0].free_share, chance = likeliest.match > 0.99 ? "over 99%" : format.share(likeliest.match);
  return card(`${title}: typical days`,
    note(kinds.length > 1 ? `Today is most like “${likeliest.name}”, with a chance of ${chance}.` : "Its days do not fall into kinds, such as workdays and weekends. “Any day” is their average."),
    chart({
      yFormat: write, marker: days.midnight + today.length * days.step, height: 180,
      series: [
        ...kinds.map((kind, index) => ({ name: kind.name, x: times, y: kind.values, color: KIND_COLORS[index] })),
        { name: "today", x: times.slice(0, today.length), y: today, color: COLORS[0] },
        { name: "forecast", x: times.slice(today.length), y: expected, color: COLORS[1], dashed: true },
      ],
    }),
    table(["Kind of day", "Days seen", share && `Usually at least ${format.share(share)} free`],
      kinds.map((kind) => [kind.name, kind.dates.length, share && freeHours(days, kind)])));
}

page(() => {
  const report = live("api/v1/forecast", 2, nodeExpires), days = live("api/v1/days", 60);
  if (!report) return note("Loading…");
  const { tone, sentence, detail } = nodeAnswer(report), age = format.duration(report.history_seconds);
  const patterns = inOrder(days?.signals ?? {});
  return [
    answer(tone, sentence, detail && text(detail), report.history_seconds < WARM_SECONDS
      ? note(`This exporter has ${age} of history. Its forecasts are rough for the first hour, and learn the daily pattern from the second day on.`)
      : note(`From ${age} of history.`)),
    columns(inOrder(report.signals).map((name) => signalCard(report, name))),
    trust(report),
    days && (patterns.length ? columns(patterns.map((name) => typicalDays(days, name))) : card("Typical days", note("They show after two whole days."))),
    note(el("a", { href: "metrics" }, "Metrics"), " · ", el("a", { href: "api/v1/forecast" }, "JSON")),
  ];
});
