const GIB = 2 ** 30;
const over = (part, whole) => (whole ? part / whole : null);
const nameLink = ({ application }) => link({ application }, application);

// How a request is written. Of sbatch's flags, only the memory holds for Kubernetes: a deadline must cover waits too.
const FOR_SLURM = {
  flags: (one) => one.sbatch, brief: (flags) => inlineCode(flags.join(" ")),
  how: "Give these flags to sbatch", snippet: (flags) => flags.join(" "), warning: (words) => words,
};
const FOR_KUBERNETES = {
  flags: (one) => one.sbatch.filter((flag) => flag.startsWith("--mem=")), brief: inWords,
  how: "This command prints the fields for its manifest",
  snippet: () => "loadvane jobs estimate --prometheus.url URL --format kubernetes",
  warning: (words) => words.replace("no --mem,", "no advice on memory,").replace("no --time,", "no advice on time,"),
};
const wording = ({ logs }) => (logs.length === 1 && logs[0].name === "kubernetes" ? FOR_KUBERNETES : FOR_SLURM);

function request(one, style) {
  const flags = style.flags(one);
  return [flags.length > 0 && snippet(style.snippet(flags)), one.warnings.map((words) => warning(style.warning(words)))];
}

// The same amounts as the flags, which are rounded up.
function inWords(flags) {
  const memory = (what) => (amount) => `${format.bytes(amount * 2 ** 20)} of memory${what}`;
  const writers = {
    "--time": (minutes) => format.duration(minutes * 60), "--mem": memory(""), "--mem-per-cpu": memory(" a CPU"),
    "--cpus-per-task": (count) => `${plural(count, "CPU")} a task`,
  };
  return new Intl.ListFormat("en").format(flags.map((flag) => flag.split("=")).map(([name, value]) => writers[name]?.(Number.parseInt(value)) ?? `${name}=${value}`));
}

function list({ applications, dropped }, style) {
  const some = (measure) => applications.some((one) => measure(one) != null);
  const waste = (title, resource, size, what) => some((one) => unused(one, resource)) && {
    title, value: (one) => (unused(one, resource) == null ? null : unused(one, resource) / size), format: format.number,
    help: `${what} requested and not used, times run time. Its last 100 runs are scaled up to all.`,
  };
  return card("Applications",
    table([
      { title: "Application", value: "application", cell: nameLink },
      { title: "Runs", value: "runs", format: format.count },
      { title: "Ask for", value: (one) => style.flags(one).join(" "), searched: false, cell: (one) => (style.flags(one).length ? style.brief(style.flags(one)) : "no advice") },
      {
        title: "Killed", value: (one) => kills(one) / one.recent_runs, help: "recent runs that ran out of time or memory.",
        cell: (one) => toned(kills(one) > 0 && "trouble", `${format.count(kills(one))} of ${format.count(one.recent_runs)}`),
      },
      waste("Unused GiB-hours", "memory", GIB, "memory"),
      waste("Unused core-hours", "cpu", 1, "CPUs"),
      waste("Unused GPU-hours", "gpu", 1, "GPUs"),
    ], applications, { sort: some((one) => unused(one, "memory")) ? "Unused GiB-hours" : "Runs" }),
    dropped > 0 && note(`${format.count(dropped)} with fewer runs are over publish.max_applications. The API still answers for them.`));
}

function accuracy({ bounds, errors, jobs, miss_rate: missRate, applications, fill_ins: fillIns }) {
  const sum = (measure) => applications.reduce((total, one) => total + measure(one), 0);
  return bounds.length > 0 && card("Can I trust it?",
    note(`Each job was estimated from those that had ended at its submission. Our upper bounds aim to be exceeded by ${format.share(missRate)} of jobs. `,
      `Killed jobs do not show what they needed, so they are counted apart: ${format.outOf(sum(kills), sum((one) => one.recent_runs))} of the recent runs.`),
    fillIns.map((one) => one.jobs > 0 && text(`The Slurm plugin filled in the ${SHORTAGES[one.resource]} of ${plural(one.jobs, "job")}. `,
      toned(one.killed > 0 && "trouble", `Killed at that limit: ${format.outOf(one.killed, one.jobs)}.`))),
    boundsTable(bounds.map((score) => ({ ...score, miss_rate: score.missed / score.jobs, waste: over(score.excess_sum, score.used_sum) }))),
    more("Compare the methods of estimating",
      note(`Of the ${plural(jobs, "job")} in the history, only those count that every method could answer: completed, not very short, and after several runs of their application.`),
      errorsTable(errors.map((score) => ({
        ...score, absolute_error: score.error_sum / score.jobs, relative_error: over(score.error_sum, score.used_sum),
        share_too_high: score.too_high / score.jobs, share_too_low: score.too_low / score.jobs,
      })))));
}

const logs = (overview) => overview.logs.length > 0 && card("Logs",
  table([
    { title: "Log", value: "name" },
    { title: "State", value: (log) => toned(!log.up && "trouble", log.up ? "read" : "not read: see the sidecar's log") },
    { title: "New jobs", value: "jobs", format: format.count },
    { title: "Skipped", value: "skipped", format: format.count, help: "records that could not be read." },
    { title: "Last new job", value: "last_job", format: format.moment },
  ], overview.logs),
  note(`Counted since the sidecar started. The history holds ${plural(overview.jobs, "job")}.`));

function resourceCard(resource, runs, one) {
  const facts = DATA.resources[resource], next = one?.resources[resource], killed = one?.killed[resource] ?? 0;
  const scope = facts.follows_memory_scope ? (one?.memory_unit ?? "") : "", write = resourceFormat(facts);
  const judged = (next?.bounded ?? 0) + killed;
  return card(facts.title,
    next?.estimate != null && [
      el("div", { class: "figure" }, write(next.estimate) + scope, el("small", {}, " expected of the next run")),
      note(next.safe == null ? `Keep your own request: ${next.reason}.` : `Our request rests on this: ${next.reason}.`),
    ],
    runsChart(resource, { ...runs.resources[resource], statuses: runs.statuses }, Math.max(one?.runs ?? 0, runs.times.length)),
    judged > 0 && text(toned(killed > 0 && "trouble", `Lately ${format.outOf((next?.missed ?? 0) + killed, judged)} of runs `,
      killed ? `were killed (${format.count(killed)}) or went above our upper bound (${format.count(next?.missed ?? 0)}).` : "went above our upper bound.")));
}

function detail(application, overview) {
  const one = overview.applications.find((other) => other.application === application);
  const runs = live(`api/v1/runs?${new URLSearchParams({ application })}`, 15);
  if (!one && !runs?.times.length) return runs === undefined ? note("Loading…") : answer("warning", `There are no runs of ${application} to show.`);
  const trouble = one && inTrouble(one, overview.miss_rate), style = wording(overview), flags = one && style.flags(one);
  return [
    !one ? answer("neutral", `${application} is not among the published applications.`)
      : answer(trouble ? "trouble" : flags.length ? "neutral" : "warning",
        trouble ? killSentence(one) : flags.length ? `For ${application}, ask for ${inWords(flags)}.` : `For ${application}, keep your own request.`,
        flags.length > 0 && text(`${style.how}. At most about ${format.share(overview.miss_rate)} of jobs need more time, and as many more memory.`),
        request(one, style), !trouble && kills(one) > 0 && warning(killSentence(one))),
    runs && [
      note(`Its latest ${plural(Math.min(runs.times.length, DRAWN_RUNS), "run")}, each against what we said at its submission.`),
      columns(Object.keys(runs.resources).map((resource) => resourceCard(resource, runs, one))),
    ],
  ];
}

page(() => {
  const overview = live("api/v1/applications", 15, (data) => data.expires);
  if (!overview) return overview === null ? answer("warning", "These jobs are not shown to you.", text(el("a", { href: "api/v1/applications" }, "See why"))) : note("Loading…");
  if (chosen("application") != null) return [back("All applications"), detail(chosen("application"), overview)];
  const { tone, sentence, about } = jobsAnswer(overview), style = wording(overview), flags = about && style.flags(about);
  return [
    answer(tone, sentence, about && [text("For ", nameLink(about), flags.length ? `, ask for ${inWords(flags)}. ${style.how}:` : " there is no advice."), request(about, style)]),
    overview.applications.length > 0 && list(overview, style), accuracy(overview), logs(overview),
  ];
});
