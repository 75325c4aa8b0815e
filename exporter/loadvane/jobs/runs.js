// Charts and tables on job estimates, for the sidecar's page and the backtest's report. DATA.resources describes the resources.

const JOB_METHODS = {
  auto: "the learned model", mean: "the mean of earlier runs", median: "the median of earlier runs", max: "the largest earlier run",
  decayed_max: "the largest earlier run, with older ones counting less", confidence: "the mean of earlier runs, plus a margin for their spread",
};
const DRAWN_RUNS = 100;
const resourceFormat = ({ unit }) => (unit === "GPUs" ? unitFormat((value, digits) => `${writeNumber(value, digits)} GPU${value === 1 ? "" : "s"}`) : formatIn(unit));

// `runs` has lists of `used`, `estimate`, `upper` and `requested`, and perhaps `statuses`. The last of them is run number `latest`.
function runsChart(resource, all, latest) {
  const runs = Object.fromEntries(Object.entries(all).map(([name, values]) => [name, values.slice(-DRAWN_RUNS)]));
  const facts = DATA.resources[resource], x = runs.used.map((_, index) => latest - runs.used.length + index + 1);
  const where = (test) => runs.used.map((value, index) => (test(runs.statuses?.[index] ?? "completed") ? value : null));
  const series = [
    { name: "requested", y: runs.requested, dashed: true, color: "var(--grey)" },
    { name: "our upper bound", y: runs.upper, color: "var(--orange)" },
    { name: "our estimate", y: runs.estimate, color: "var(--green)" },
    { name: "used", y: where((status) => status === "completed"), dots: true, color: "var(--blue)" },
    { name: "used, and failed", y: where((status) => status !== "completed" && status !== facts.kill_status), dots: true, color: "var(--purple)" },
    { name: "used, and killed", y: where((status) => status === facts.kill_status), dots: true, color: "var(--red)" },
  ].filter((one) => one.y.some(isKnown));
  const [least, most] = extent(series.flatMap((one) => one.y).filter((value) => value > 0));
  return chart({
    series: series.map((one) => ({ ...one, x })), zero: true, log: most > 30 * least,
    yFormat: resourceFormat(facts), xFormat: (run) => `run ${format.count(run)}`,
  });
}

const resourceColumn = { title: "Resource", value: (score) => DATA.resources[score.resource].title };

// Each score is {resource, source, jobs, miss_rate, waste}.
const boundsTable = (scores) => table([
  resourceColumn,
  { title: "Whose", value: (score) => (score.source === "auto" ? "ours" : "users'") },
  {
    title: "Exceeded", value: "miss_rate", cell: (score) => format.outOf(score.miss_rate * score.jobs, score.jobs),
    help: "completed jobs that used more than our upper bound, or than their user's request.",
  },
  { title: "Waste", value: "waste", format: format.share, help: "what was left over, as a share of what was used. 100% is twice the need." },
], scores, { empty: "No completed job has had a bound yet.", key: (score) => score.resource + score.source });

// Each score is {resource, method, jobs, absolute_error, relative_error, share_too_high, share_too_low}.
const errorsTable = (scores) => table([
  resourceColumn,
  { title: "Method", value: "method", cell: (score) => term(score.method, JOB_METHODS[score.method]) },
  { title: "Jobs", value: "jobs", format: format.count },
  { title: "Mean error", value: "absolute_error", cell: (score) => resourceFormat(DATA.resources[score.resource])(score.absolute_error) },
  { title: "Relative", value: "relative_error", format: format.share, help: "the mean error, as a share of the mean use." },
  { title: "Too high", value: "share_too_high", format: format.share },
  { title: "Too low", value: "share_too_low", format: format.share },
], scores, { pageSize: 30, empty: "No application has run often enough yet.", key: (score) => score.resource + score.method });
