const SIGNALS = {
  load_avg: { title: "Load average", write: format.number },
  free_mem: { title: "Free memory", write: format.bytes },
  cpu_idle: { title: "Idle CPU", write: format.share },
};
const described = (name) => SIGNALS[name] ?? { title: name, write: format.number };
const KIND_COLORS = [COLORS[2], COLORS[3], COLORS[6]];
const BRIDGED_SECONDS = 120;

const clock = (time) => new Date(time * 1000).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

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
  const forecast = { x, y: fromNow(signal.predicted) };
  // The line between two horizons would reach 0 too late.
  const left = signal.seconds_to_limit?.["0.5"];
  const firstZero = forecast.y.indexOf(0);
  if (left != null && firstZero > 0 && x[firstZero - 1] < report.time + left && report.time + left < x[firstZero]) {
    forecast.x = x.toSpliced(firstZero, 0, report.time + left);
    forecast.y = forecast.y.toSpliced(firstZero, 0, 0);
  }
  return chart({
    yFormat: write,
    marker: report.time,
    series: [
      { name: "90% interval", x, low: fromNow(signal.lower), high: fromNow(signal.upper), color: COLORS[1] },
      { name: "measured", ...measured(past, signal.past), color: COLORS[0] },
      { name: "forecast", ...forecast, color: COLORS[1], dashed: true },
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

function freeHours(days, { free_hours: spans }) {
  const at = (hour) => clock(days.midnight + hour * 3600);
  if (!spans.length) return "never";
  return spans.map(([start, end]) => (end - start === 24 ? "all day" : `${at(start)} to ${at(end)}`)).join(", ");
}

function typicalDays(days, name) {
  const { title, write } = described(name);
  const { typical_days: kinds, today, expected } = days.signals[name];
  const times = kinds[0].values.map((_, step) => days.midnight + (step + 0.5) * days.step);
  const likeliest = kinds.reduce((best, kind) => (kind.match > best.match ? kind : best));
  const share = kinds[0].free_share;
  return card(`${title}: typical days`,
    kinds.length > 1 && note(`Today looks most like: ${likeliest.name} (${Math.round(likeliest.match * 100)}% sure).`),
    chart({
      yFormat: write, marker: days.midnight + today.length * days.step,
      series: [
        ...kinds.map((kind, index) => ({ name: kind.name, x: times, y: kind.values, color: KIND_COLORS[index] })),
        { name: "today", x: times.slice(0, Math.max(today.length, 1)), y: today.length ? today : [null], color: COLORS[0] },
        { name: "forecast", x: times.slice(today.length), y: expected, color: COLORS[1], dashed: true },
      ],
    }),
    table(["Kind of day", "Days seen", ...(share ? [`Usually at least ${format.share(share)} free`] : [])],
      kinds.map((kind) => [kind.name, kind.dates.length, ...(share ? [freeHours(days, kind)] : [])])));
}

function memoryLeft(report) {
  const { now, seconds_to_limit: { 0.1: soonest, 0.5: likely, 0.9: latest }, limit_reach: reach } = report.signals.free_mem;
  const lead = (text, tone, ...more) => el("section", { class: "card" }, el("div", { class: `figure ${tone}` }, text), more);
  if (now == null) return lead("Free memory could not be read.", "bad");
  if (likely === 0) return lead("Memory has run out.", "bad");
  if (likely != null) {
    const late = latest == null ? "It may also stop falling." : `It is 90% sure within ${format.roughly(latest)}.`;
    return lead(`Memory runs out in about ${format.roughly(likely)}.`, "bad",
      note(`That is at ${clock(report.time + likely)}. There is a 10% chance of it within ${format.roughly(soonest)}. ${late}`));
  }
  return lead(`Memory is not expected to run out in the next ${format.roughly(reach)}.`, "",
    soonest != null && note(`There is a 10% chance that it does within ${format.roughly(soonest)}.`));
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
    memoryLeft(report),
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
