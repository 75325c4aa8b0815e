const { summary, plots, alerts } = DATA;
const shown = summary?.shown;
const methods = Object.keys(summary?.ranking ?? {});
const named = (method) => (method === shown ? el("b", {}, method) : method);
function headline() {
  const ratio = summary.ranking[shown];
  const samples = summary.traces.reduce((sum, trace) => sum + trace.samples, 0);
  const [start, end] = extent(summary.traces.flatMap((trace) => [trace.start, trace.end]));
  const gain = `${Math.round(Math.abs(1 - ratio) * 100)}% ${ratio > 1 ? "more" : "less"} error`;
  const traces = summary.traces.length === 1 ? summary.traces[0].name : `${summary.traces.length} traces`;
  return card(`${shown} against the last value`,
    el("div", { class: "figure" }, ratio == null ? "Every signal was constant" : gain),
    note(`${traces}: ${samples.toLocaleString("en")} samples from ${format.time(start)} to ${format.time(end)}.`),
    note("Each forecast was made from earlier samples alone, starting with no knowledge. ",
      "Figures are the mean squared error over that of assuming no change, so below 1 is better. ",
      "Several are combined by their geometric mean."),
    summary.traces.length > 1 && byTrace());
}

function byTrace() {
  const traces = summary.traces.filter((trace) => trace.ratios[shown] != null).sort((a, b) => a.ratios[shown] - b.ratios[shown]);
  const rows = traces.map((trace) => [trace.name, format.duration(trace.end - trace.start), verdict(trace.ratios[shown])]);
  const better = traces.filter((trace) => trace.ratios[shown] < 1).length;
  return el("details", {}, el("summary", {}, `Better on ${better} of ${traces.length} traces`), table(["Trace", "Length", shown], rows));
}

function ranking() {
  return card("Ranking", table(["Method", "All signals and horizons"], methods.map((method) => [named(method), verdict(summary.ranking[method])])));
}

function byHorizon([name, signal]) {
  const targets = Object.keys(signal.coverage);
  const horizons = targets.filter((target) => !target.startsWith("mean"));
  const x = horizons.map((_, index) => index);
  const drawn = [...new Set([shown, ...methods.slice(0, 3), "predict_linear", "last"])].filter((method) => methods.includes(method));
  const series = drawn.map((method, index) => ({
    name: method, x, y: horizons.map((horizon) => signal.ratios[method][horizon]),
    dashed: method === "last", color: method === "last" ? "var(--grey)" : COLORS[index],
  }));
  const rows = Object.entries(signal.ratios).map(([method, ratios]) => [named(method), ...targets.map((target) => verdict(ratios[target]))]);
  return card(`${name}: error by horizon`,
    horizons.length > 1 && chart({ series, log: true, xTicks: x, xFormat: (index) => horizons[Math.round(index)] ?? "" }),
    table(["Method", ...targets], [...rows, ["90% interval held", ...targets.map((target) => format.share(signal.coverage[target]))]]));
}

function againstActual(signal, horizon) {
  const { seconds, predicted, lower, upper } = signal.horizons[Math.min(horizon, signal.horizons.length - 1)];
  const x = signal.times.map((time) => time + seconds);
  return [el("h2", {}, signal.name), chart({
    yFormat: signal.name === "free_mem" ? format.bytes : format.number,
    series: [
      { name: "90% interval", x, low: lower, high: upper, color: COLORS[1] },
      { name: "actual", x: signal.times, y: signal.actual, color: COLORS[0] },
      { name: `forecast ${format.duration(seconds)} earlier`, x, y: predicted, color: COLORS[1] },
    ],
  })];
}

function excerpts() {
  const area = el("div");
  const options = (texts) => texts.map((text) => el("option", {}, text));
  const label = ({ trace }) => `${summary.traces[trace].name} (${format.ratio(summary.traces[trace].ratios[shown])})`;
  const trace = el("select", { "aria-label": "Trace", change: draw, style: "max-width:100%" }, options(plots.map(label)));
  const horizon = el("select", { "aria-label": "Horizon", change: draw });
  trace.selectedIndex = plots.length >> 1;

  function draw() {
    const { signals } = plots[trace.selectedIndex];
    const chosen = Math.min(horizon.length ? horizon.selectedIndex : 1, signals[0].horizons.length - 1);
    horizon.replaceChildren(...options(signals[0].horizons.map(({ seconds }) => `${format.duration(seconds)} ahead`)));
    horizon.selectedIndex = chosen;
    area.replaceChildren(...signals.flatMap((signal) => againstActual(signal, chosen)));
  }

  draw();
  const which = plots.length > 1 ? " Traces are listed from best to worst, and a middling one is shown first." : "";
  return card("Forecast against actual", note(`The end of the trace, as ${shown} forecast it.${which}`), el("p", {}, trace, " ", horizon), area);
}

function pagesOn(plot, result) {
  const dots = result.rules.map((rule, index) => {
    const pages = rule.pages.filter((page) => page.series === plot.series);
    const [x, y] = [pages.map((page) => page.time), pages.map((page) => page.used)];
    return { name: `${rule.alert} (${rule.severity})`, x, y, dots: true, color: COLORS[index] };
  });
  return chart({
    yFormat: format.share,
    series: [
      { name: "used", x: plot.times, y: plot.used, color: "var(--grey)" },
      { name: "limit", x: [result.start, result.end], y: [result.limit, result.limit], dashed: true, color: "var(--red)" },
      ...dots.filter((one) => one.x.length),
    ],
  });
}

function alertCard({ result, plots }) {
  const incidents = result.incidents.length;
  const rules = result.rules.map((rule) => [
    rule.source === "loadvane" ? el("b", {}, rule.alert) : rule.alert, rule.severity, rule.pages.length,
    ...Object.values(rule.outcomes), incidents ? `${rule.incidents_warned} of ${incidents}` : null,
    format.duration(rule.median_seconds_early),
  ]);
  const pages = result.rules.flatMap((rule) => rule.pages.map((page) => ({ ...page, rule }))).sort((a, b) => a.time - b.time);
  const outcome = (page) => el("span", { class: { true: "good", false: "bad", late: "bad" }[page.outcome] }, page.outcome);
  const rows = pages.map((page) => [
    page.series, format.time(page.time), page.rule.alert, page.rule.severity, outcome(page),
    format.duration(page.seconds_early), format.share(page.highest),
  ]);
  const area = el("div");
  const draw = () => area.replaceChildren(pagesOn(plots[choice.selectedIndex], result));
  const choice = el("select", { "aria-label": `Series of ${result.forecast}`, change: draw, style: "max-width:100%" },
    plots.map((plot) => el("option", {}, plot.series)));
  if (plots.length) draw();
  return card(`Alerts on ${result.forecast}`,
    note(`${result.series.toLocaleString("en")} series from ${format.time(result.start)} to ${format.time(result.end)}, `,
      `at the limit ${incidents} time${incidents === 1 ? "" : "s"}. `,
      pages.length ? "A page is true if the limit was then reached, late if it had been reached already, "
        + "and open if the history ends too soon to tell. A page that somebody acted on looks false." : "No rule would have paged."),
    table(["Rule", "Severity", "Pages", "True", "False", "Late", "Open", "Warned of", "Median notice"], rules),
    plots.length > 0 && [el("p", {}, choice), area],
    pages.length > 0 && el("details", { open: pages.length <= 20 }, el("summary", {}, "Every page"),
      table(["Series", "Sent", "Rule", "Severity", "Outcome", "Early by", "Highest use"], rows)));
}

const signals = Object.entries(summary?.signals ?? {}).map(byHorizon);
const pairs = signals.flatMap((_, index) => (index % 2 ? [] : columns(signals.slice(index, index + 2))));
show(summary && columns(headline(), ranking()), alerts.map(alertCard), summary && excerpts(), pairs);
