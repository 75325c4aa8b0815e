const SIGNALS = {
  load_avg: { title: "Load average", write: format.number },
  free_mem: { title: "Free memory", write: format.bytes },
  cpu_idle: { title: "Idle CPU", write: format.share },
};
const described = (name) => SIGNALS[name] ?? { title: name, write: format.number };
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const KIND_COLORS = [COLORS[2], COLORS[3], COLORS[6]];
const BRIDGED_SECONDS = 120;

// History from Prometheus may fill only every fourth slot, which would be drawn as dust. Longer gaps stay open.
function measured(times, values) {
  const [x, y] = [[], []];
  values.forEach((value, index) => {
    if (value == null && times[index] - x.at(-1) < BRIDGED_SECONDS) return;
    x.push(times[index]);
    y.push(value);
  });
  return { x, y };
}

function plot(report, signal, write) {
  const past = signal.past.map((_, index) => report.time - (signal.past.length - 1 - index) * report.interval);
  // A young exporter's few samples would be a sliver beside an hour ahead, so look ahead about as far as back.
  const seconds = Object.values(report.horizons);
  const count = Math.max(seconds.filter((ahead) => ahead <= 4 * (report.time - past[0])).length, 1);
  const x = [0, ...seconds.slice(0, count)].map((ahead) => report.time + ahead);
  const fromNow = (values) => [signal.now, ...values.slice(0, count)];
  return chart({
    yFormat: write,
    marker: report.time,
    series: [
      { name: "90% interval", x, low: fromNow(signal.lower), high: fromNow(signal.upper), color: COLORS[1] },
      { name: "measured", ...measured(past, signal.past), color: COLORS[0] },
      { name: "forecast", x, y: fromNow(signal.predicted), color: COLORS[1], dashed: true },
    ],
  });
}

function forecasts(horizons, signal, write) {
  const range = (index) => (signal.lower[index] == null ? null : `${write(signal.lower[index])} to ${write(signal.upper[index])}`);
  const row = (name, index) => [name, write(signal.predicted[index]), range(index), format.share(signal.coverage[index])];
  return table(["In", "Forecast", "90% interval", "Held"], horizons.map(row));
}

function ranking(horizons, signal) {
  const errors = signal.mean_squared_error;
  if (errors.last.every((error) => error == null)) return note(`The first forecasts are scored after ${horizons[0]}.`);
  const methods = Object.entries(errors).map(([name, own]) => {
    const ratios = own.map((error, index) => (errors.last[index] ? error / errors.last[index] : null));
    return { name, ratios, product: ratios.reduce((product, ratio) => product * (ratio ?? 1), 1) };
  });
  const row = ({ name, ratios }) => [name === signal.method ? el("b", {}, name) : name, ...ratios.map(verdict)];
  return table(["Method", ...horizons], methods.sort((a, b) => a.product - b.product).map(row));
}

function typicalDays(days, name) {
  const { title, write } = described(name);
  const { typical_days: kinds, today, expected } = days.signals[name];
  const hours = kinds[0].values.map((_, step) => (step * days.step) / 3600);
  const clock = (hour) => new Date(Math.round(hour * 60) * 60000).toISOString().slice(11, 16);
  const label = (index) => "ABC"[index];
  const weekdays = (dates) => {
    const seen = new Set(dates.map((date) => (new Date(date).getUTCDay() + 6) % 7));
    return seen.size === 7 ? "any" : WEEKDAYS.filter((_, day) => seen.has(day)).join(" ");
  };
  return card(`${title}: typical days`,
    chart({
      yFormat: write, xFormat: clock, xTicks: [0, 6, 12, 18], marker: (today.length * days.step) / 3600,
      series: [
        ...kinds.map((kind, index) => ({ name: label(index), x: hours, y: kind.values, color: KIND_COLORS[index] })),
        { name: "today (UTC)", x: hours.slice(0, Math.max(today.length, 1)), y: today.length ? today : [null], color: COLORS[0] },
        { name: "expected", x: hours.slice(today.length), y: expected, color: COLORS[1], dashed: true },
      ],
    }),
    table(["Kind", "Days", "Falls on", "Today is one"],
      kinds.map((kind, index) => [label(index), kind.dates.length, weekdays(kind.dates), format.share(kind.match)])));
}

const daysSection = el("div");
show(daysSection); // a chart draws only once it is in the page
poll("api/v1/days", 60, (days) => {
  const names = Object.keys(days.signals);
  daysSection.replaceChildren(names.length
    ? columns(names.map((name) => typicalDays(days, name)))
    : card("Typical days", note(`They show after two days. So far there is ${format.duration(days.history_seconds)} of history.`)));
});

poll("api/v1/forecast", 2, (report) => {
  if (report.time === poll.drawn) return;
  poll.drawn = report.time;
  const horizons = Object.keys(report.horizons);
  const signals = Object.entries(report.signals).map(([name, signal]) => ({ ...described(name), signal }));
  show(
    columns(signals.map(({ title, write, signal }) =>
      card(title,
        el("div", { class: "figure" }, write(signal.now)),
        note(`Forecast by ${signal.method}, after learning from ${format.duration(signal.learned_seconds)}.`),
        plot(report, signal, write),
        forecasts(horizons, signal, write)))),
    columns(signals.map(({ title, signal }) =>
      card(`${title}: methods, best first`,
        note("Recent squared error over that of the last value. Below 1 is better."),
        ranking(horizons, signal)))),
    daysSection,
    note(el("a", { href: "metrics" }, "Metrics"), " · ", el("a", { href: "api/v1/forecast" }, "JSON")),
  );
});
