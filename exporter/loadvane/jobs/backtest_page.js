const { report, killed, plots, resources } = DATA;
const SCOPES = { job: "", task: " per task", cpu: " per CPU", node: " per node" };
const SAVINGS = [
  { field: "memory_gib_hours", noun: "memory", unit: "GiB-hours", meaning: "requested memory times run time" },
  { field: "core_hours", noun: "reserved CPU time", unit: "core-hours", meaning: "requested CPUs times run time" },
  { field: "hours", noun: "time limits", unit: "hours", meaning: "the sum of the jobs' time limits. Shorter ones start sooner" },
  { field: "limit_core_hours", noun: "room to schedule", unit: "core-hours", meaning: "CPUs times time limit, for which the scheduler must find room" },
];
const WORTHWHILE = 0.1; // a share that is saved

const total = (key) => report.savings.reduce((sum, saving) => sum + saving[key], 0);
const kinds = SAVINGS.map((kind) => ({ ...kind, asked: total(`requested_${kind.field}`), saved: total(`saved_${kind.field}`) })).filter(({ asked }) => asked > 0);
const capital = (words) => words[0].toUpperCase() + words.slice(1);

function headline() {
  const method = note(`Each of the ${plural(report.jobs, "job")} was estimated from those that had ended at its submission.`);
  if (!kinds.length) {
    const score = report.every_job.find((one) => one.relative_error != null);
    return answer("neutral", score
      ? `Estimates of ${resources[score.resource].title.toLowerCase()} were off by ${format.share(score.relative_error)} of the mean, on ${plural(score.jobs, "job")}.`
      : "No job got an estimate.", text("No completed job has both a request and an upper bound, so there are no savings to count."), method);
  }
  const gains = kinds.filter(({ field, asked, saved }) => field !== "limit_core_hours" && saved / asked >= 0.01);
  const words = new Intl.ListFormat("en").format(gains.map(({ noun, asked, saved }) => `${format.share(saved / asked)} of the ${noun}`));
  const losses = kinds.filter(({ saved }) => saved < 0);
  return answer(gains.some(({ asked, saved }) => saved / asked >= WORTHWHILE) ? "warning" : "healthy",
    gains.length ? `Right-sized requests would have saved ${words}.` : "Right-sized requests would have saved next to nothing.",
    text(`The price: ${format.outOf(total("killed"), total("runs"))} of runs fitted their own request, but not ours. The savings are what is left after running those again.`),
    note(`Here a request is cut to our upper bound, which ${format.share(report.miss_rate)} of jobs may exceed in time, and as many in memory. `,
      "The advice for a next run adds a margin, and keeps a request that it cannot vouch for."),
    losses.map(({ noun, asked, saved }) => warning(`The ${noun} would have grown by ${format.share(-saved / asked)}, because of the second tries.`)), method);
}

const figures = () => stats(kinds.map(({ noun, unit, meaning, asked, saved }) =>
  stat(`${capital(noun)} saved`, format.share(saved / asked), `${format.number(saved)} of ${format.number(asked)} `, term(unit, meaning))));

function byApplication() {
  const shown = kinds.filter(({ field }) => field !== "limit_core_hours"), plotted = new Set(plots.map((plot) => plot.application));
  const saved = ({ field, unit, meaning }) => ({
    title: `${capital(unit)} saved`, help: `of ${meaning.split(".")[0]}.`,
    value: (one) => (one[`requested_${field}`] ? one[`saved_${field}`] : null),
    cell: (one) => (one[`requested_${field}`] ? meter(one[`saved_${field}`] / one[`requested_${field}`], format.number(one[`saved_${field}`])) : "–"),
  });
  return card("Who wastes what", note("Each bar is the share of the application's own requests that could be saved."), table([
    { title: "Application", value: "application", cell: ({ application }) => (plotted.has(application) ? link({ application }, application) : application) },
    { title: "Runs", value: "runs", format: format.count, help: "completed, with a request and an upper bound." },
    ...shown.map(saved),
    { title: "Killed", value: "killed", format: format.count, help: "runs that our request would have killed." },
  ], report.savings, { sort: saved(shown[0]).title }));
}

function runs(plot) {
  return columns(Object.entries(resources).map(([resource, { title, follows_memory_scope: scoped }], index) => {
    const own = Object.fromEntries(["used", "estimate", "upper", "requested"].map((kind) => [kind, plot[kind][index]]));
    return own.used.some(isKnown) && el("div", {}, el("h3", {}, title + (scoped ? SCOPES[plot.memory_scope] : "")), runsChart(resource, own, plot.runs));
  }));
}

const accuracy = () => card("Can I trust it?",
  note(`Our upper bounds aim to be exceeded by ${format.share(report.miss_rate)} of jobs. `,
    `Jobs that the log shows as killed do not tell what they needed, so they are counted apart: ${format.outOf(killed, report.jobs)}.`),
  boundsTable(report.bounds),
  report.every_job.length > 0 && [el("h3", {}, "Our estimates, on every job that got one"), errorsTable(report.every_job)],
  more("Compare the methods of estimating",
    note("Only those jobs count that every method could answer: completed, not very short, and after several runs of their application."),
    errorsTable(report.errors)));

page(() => {
  const detail = plots.find((plot) => plot.application === chosen("application"));
  const about = "Its latest completed runs, each against what we said at its submission.";
  if (detail) return [back("All applications"), card(detail.application, note(about), runs(detail))];
  const plot = plots.find(({ application }) => application === chosen("example")) ?? plots[0];
  return [
    headline(), kinds.length > 0 && [figures(), byApplication()],
    plot && card("Runs", choice("Application", "example", plots.map(({ application }) => application)), note(about), runs(plot)),
    accuracy(),
  ];
});
