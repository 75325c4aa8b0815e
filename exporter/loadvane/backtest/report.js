const { summary, plots, alerts } = DATA;
const shown = summary?.shown;
const methods = Object.keys(summary?.ranking ?? {});
const named = (method) => el(method === shown ? "b" : "span", {}, methodTerm(method));
const inWords = (target) => target.replace(/(\d)([a-z]+)$/, (_, digit, unit) => `${digit} ${unit === "m" ? "min" : unit}`);
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const span = (start, end) => `from ${format.time(start)} to ${format.time(end)}`;

function forecastAnswer() {
  const ratio = summary.ranking[shown], { traces } = summary, [best] = methods;
  const compared = traces.filter((trace) => trace.ratios[shown] != null), better = compared.filter((trace) => trace.ratios[shown] < 1).length;
  const basis = note(`${traces.length === 1 ? traces[0].name : plural(traces.length, "trace")}: ${plural(sum(traces, (trace) => trace.samples), "sample")} `,
    `${span(...extent(traces.flatMap((trace) => [trace.start, trace.end])))}. Each forecast was made from earlier samples alone, starting with no knowledge. `,
    "Errors are mean squared errors, and several are combined by their geometric mean.");
  if (ratio == null) return answer("neutral", "Every signal was constant, so there is nothing to compare.", basis);
  return answer(ratio < 0.995 ? "healthy" : ratio > 1.005 ? "trouble" : "neutral",
    `${shown} had ${errorGain(ratio).toLowerCase()}${ratio >= 2 ? " of" : Math.abs(ratio - 1) < 0.005 ? " as" : " than"} assuming no change.`,
    text(traces.length > 1 && `It was better on ${format.count(better)} of ${plural(compared.length, "trace")}. `,
      best === shown ? `It was the best of ${plural(methods.length, "method")}.` : ["The best method was ", named(best), "."]),
    basis);
}

function alertAnswer() {
  const results = alerts.map(({ result }) => result), incidents = sum(results, (result) => result.incidents.length);
  const tally = (source) => {
    const rules = (result) => result.rules.filter((rule) => rule.source === source);
    const pages = (outcome) => sum(results.flatMap(rules), (rule) => rule.outcomes[outcome]);
    // Two rules may warn of one incident, so each entry counts its best rule.
    const warned = sum(results, (result) => Math.max(0, ...rules(result).map((rule) => rule.incidents_warned)));
    return { used: results.flatMap(rules).length > 0, warned, pages: sum(results.flatMap(rules), (rule) => rule.pages.length), wrong: pages("false") };
  };
  const [ours, theirs] = [tally("loadvane"), tally("mixin")];
  const deeds = ({ warned, pages, wrong }) => (incidents ? `warned of ${format.count(warned)} of ${plural(incidents, "incident")}, with ${plural(wrong, "false page")}`
    : pages ? `sent ${plural(pages, "page")}, of which ${format.count(wrong)} proved false` : "sent no page");
  return answer(ours.warned < incidents || ours.wrong ? "warning" : "healthy", `Loadvane's alerts would have ${deeds(ours)}.`,
    text(!incidents && "Nothing reached its limit. ", theirs.used && `The usual predict_linear rules would have ${deeds(theirs)}.`));
}

const RATIO = "over that of assuming no change. Below 1 is better.";
const ranking = () => card("The methods", table([
  { title: "Method", value: (method) => method, cell: named },
  { title: "Error", value: (method) => summary.ranking[method], format: verdict, help: `on all signals and horizons, ${RATIO}` },
], methods));

const byTrace = () => card("The traces", table([
  { title: "Trace", value: "name" },
  { title: "Length", value: (trace) => trace.end - trace.start, format: format.duration },
  { title: "Samples", value: "samples", format: format.count },
  { title: "Error", value: (trace) => trace.ratios[shown], format: verdict, help: `of ${shown}, ${RATIO}` },
], summary.traces, { sort: "Error", pageSize: 10 }));

function byHorizon() {
  const names = Object.keys(summary.signals), name = names.find((other) => other === chosen("signal")) ?? names[0], signal = summary.signals[name];
  const targets = Object.keys(signal.coverage), horizons = targets.filter((target) => !target.startsWith("mean"));
  const x = horizons.map((_, index) => index);
  const drawn = [...new Set([shown, ...methods.slice(0, 3), "predict_linear"])].filter((method) => method !== "last" && methods.includes(method));
  const series = drawn.map((method) => ({ name: method, x, y: horizons.map((horizon) => signal.ratios[method][horizon]) }));
  const column = (target, write) => ({ title: inWords(target), value: ([, figures]) => figures[target], format: write });
  return card("Error by how far ahead",
    names.length > 1 && choice("Signal", "signal", names),
    targets.every((target) => signal.ratios[shown][target] == null) ? note(`${name} was constant, so no method can beat assuming no change.`) : [
      note(`Errors on ${name}, ${RATIO}`, horizons.length < targets.length && " “mean 1 h” forecasts the mean of the next hour."),
      horizons.length > 1 && chart({
        series, log: true, yFormat: format.ratio, limits: [{ name: "assuming no change", y: 1, color: "var(--grey)" }],
        xTicks: x, xFormat: (index) => inWords(horizons[index]),
      }),
      table([{ title: "Method", cell: ([method]) => named(method) }, ...targets.map((target) => column(target, verdict))], Object.entries(signal.ratios)),
    ],
    el("h3", {}, "How often the value lay within the 90% range"),
    table(["Method", ...targets.map((target) => column(target, format.share))], [[shown, signal.coverage]]));
}

function againstActual(signal, horizon) {
  const { seconds, predicted, lower, upper } = signal.horizons[Math.min(horizon, signal.horizons.length - 1)];
  const x = signal.times.map((time) => time + seconds);
  return [el("h3", {}, signal.name), chart({
    yFormat: signalFormat(signal.name, signal.actual), height: 190,
    series: [
      { name: "measured", x: signal.times, y: signal.actual, color: COLORS[0] },
      { name: `forecast ${format.duration(seconds)} earlier`, x, y: predicted, color: COLORS[1] },
      { name: "90% range", x, low: lower, high: upper, color: COLORS[1] },
    ],
  })];
}

const chosenPlace = (name, items, usual) => Math.min(Math.max(Number.parseInt(chosen(name) ?? usual) || 0, 0), items.length - 1);

function excerpts() {
  const trace = chosenPlace("trace", plots, plots.length >> 1), { signals } = plots[trace], horizon = chosenPlace("horizon", signals[0].horizons, 1);
  return card("Forecast against what happened",
    note(`The end of the trace, as ${shown} forecast it.`, plots.length > 1 && " Traces are listed from best to worst, and a middling one is shown first."),
    plots.length > 1 && choice("Trace", "trace", plots.map((plot, place) => [place, summary.traces[plot.trace].name]), trace),
    choice("Horizon", "horizon", signals[0].horizons.map(({ seconds }, place) => [place, `${format.duration(seconds)} ahead`]), horizon),
    signals.map((signal) => againstActual(signal, horizon)));
}

function pagesOn(plot, result) {
  const dots = result.rules.map((rule, index) => {
    const pages = rule.pages.filter((one) => one.series === plot.series);
    const [x, y] = [pages.map((one) => one.time), pages.map((one) => one.used)];
    return x.length > 0 && { name: `${rule.alert} (${rule.severity})`, x, y, dots: true, color: COLORS[index % COLORS.length] };
  });
  return chart({
    yFormat: format.share, limits: [{ name: "limit", y: result.limit }],
    series: [{ name: "highest use", x: plot.times, y: plot.used, color: "var(--grey)" }, dots],
  });
}

function alertCard({ result, plots: own }) {
  const incidents = result.incidents.length, name = `series of ${result.forecast}`;
  const pages = result.rules.flatMap((rule) => rule.pages.map((one) => ({ ...one, rule }))).sort((a, b) => a.time - b.time);
  const outcome = (title, help) => ({ title, value: (rule) => rule.outcomes[title.toLowerCase()], format: format.count, help });
  return card(`Alerts on ${result.forecast}`,
    note(`${plural(result.series, "series", "series")} ${span(result.start, result.end)}, at the limit ${plural(incidents, "time")}.`,
      !pages.length && " No rule would have paged."),
    table([
      { title: "Rule", value: "alert", cell: (rule) => el(rule.source === "loadvane" ? "b" : "span", {}, rule.alert) },
      { title: "Severity", value: "severity" },
      outcome("True", "pages after which the limit was reached."), outcome("False", "it was not, perhaps because somebody acted."),
      outcome("Late", "it had been reached already."), outcome("Open", "the history ends too soon to tell."),
      incidents > 0 && { title: "Warned of", value: "incidents_warned", format: (count) => `${count} of ${incidents}` },
      { title: "Median notice", value: "median_seconds_early", format: format.duration },
    ], result.rules, { key: (rule) => rule.alert + rule.severity }),
    own.length > 0 && [
      choice(`Series of ${result.forecast}`, name, own.map((plot) => plot.series)),
      pagesOn(own.find((plot) => plot.series === chosen(name)) ?? own[0], result),
    ],
    pages.length > 0 && el("details", { open: pages.length <= 15 }, el("summary", {}, "Every page"), table([
      { title: "Series", value: "series" },
      { title: "Sent", value: "time", format: format.moment },
      { title: "Rule", value: ({ rule }) => `${rule.alert} (${rule.severity})` },
      { title: "Outcome", value: "outcome", cell: (one) => toned({ true: "healthy", false: "trouble", late: "trouble" }[one.outcome], one.outcome) },
      { title: "Early by", value: "seconds_early", format: format.duration },
      { title: "Highest use", value: "highest", format: format.share },
    ], pages)));
}

page(() => [
  summary && forecastAnswer(), alerts.length > 0 && alertAnswer(),
  summary && [columns(ranking(), summary.traces.length > 1 && byTrace()), plots.length > 0 && excerpts(), byHorizon()],
  alerts.map(alertCard),
]);
