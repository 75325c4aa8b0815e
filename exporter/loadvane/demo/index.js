// The fleet at a glance. It reads the same APIs as each member's own page.

const URGENCY = ["trouble", "warning", "neutral", "healthy"];
const HOST_SECONDS = 20;
const anchor = (href, ...words) => el("a", { href }, words);
const seriesAddress = (demo, { forecast, id }) => `${demo.forecaster}#${new URLSearchParams({ forecast, id })}`;
const verdictLine = ({ tone, sentence }, href) => el("p", { class: "caution" }, sign(tone), href ? anchor(href, sentence) : el("span", {}, sentence));

// The job that the hosts are asked to find room for: the next run of the most frequent application.
function nextJob(jobs) {
  const one = jobs && greatest(jobs.applications, ({ runs }) => runs), { run_time: time, memory, cpu } = one?.resources ?? {};
  if (!time?.upper || !memory?.upper || !cpu?.estimate) return null;
  const query = { run_time: `${Math.ceil(time.upper / 60)}m`, memory: `${Math.ceil(memory.upper / 2 ** 20)}M`, cpu: cpu.estimate.toFixed(1) };
  return { name: one.application, query, needs: `${format.cores(+query.cpu)} and ${format.bytes(memory.upper)} for ${format.roughly(time.upper)}` };
}

function readHost({ name, path }, job) {
  const report = path && live(`${path}api/v1/forecast`, HOST_SECONDS, nodeExpires);
  if (!report) return { name, tone: "neutral", sentence: "Learning its simulated days…" };
  const room = job && live(`${path}api/v1/availability?${new URLSearchParams(job.query)}`, 60);
  const { free_mem: memory, cpu_idle: cpu } = report.signals;
  return {
    name, path, report, ...nodeAnswer(report), room: room?.probability,
    left: memory.seconds_to_limit["0.5"], memory: 1 - memory.now / memory.ceiling, cpu: 1 - cpu.now,
  };
}

// What is about to go wrong, soonest first.
function findings(hosts, forecasts, demo) {
  const leaks = hosts.filter(({ left }) => left != null).map(({ name, path, left, tone }) =>
    ({ left, tone, href: path, sentence: left ? `${name} runs out of memory in about ${format.roughly(left)}.` : `${name} has run out of memory.` }));
  const series = (forecasts?.series ?? []).filter((row) => limitTimes(row)[1] != null).map((row) =>
    ({ ...seriesAnswer(row), left: limitTimes(row)[1], href: seriesAddress(demo, row) }));
  return [...leaks, ...series].sort((a, b) => a.left - b.left);
}

function headline([first, ...others], hosts, demo) {
  const ready = hosts.filter(({ report }) => report).length, whole = demo.started && ready === hosts.length;
  const progress = !whole && note(`Still starting: ${ready < hosts.length ? `${format.count(ready)} of ${plural(hosts.length, "host")} so far` : "the disks and services come last"}. This page fills as it goes.`);
  if (!first) return answer(whole ? "healthy" : "neutral", whole ? "Nothing is expected to run out." : "The simulated fleet is starting.", progress);
  return answer(first.tone, first.sentence,
    text(anchor(first.href, "See its forecast"), others.length > 0 && `. ${plural(others.length, "more thing runs", "more things run")} out within 30 days.`), progress);
}

function capacity(demo, forecasts) {
  const rows = forecasts?.series.slice(0, 6) ?? [];
  return card("Disks and services",
    !demo.prometheus ? note("The forecaster reads a Prometheus, and this demo has none. With ", el("code", {}, "prometheus"), " and ", el("code", {}, "promtool"),
      " on the PATH it starts one. ", demo.reports[0].path && anchor(demo.reports[0].path, "See the same disks, forecast from a file."))
      : !rows.length ? note(demo.forecaster ? "The forecaster is fetching their history…" : "Prometheus is being filled with their history…")
      : [
        rows.map((row) => verdictLine(seriesAnswer(row), seriesAddress(demo, row))),
        note(anchor(demo.forecaster, `All ${plural(seriesCount(forecasts), "series", "series")}`), " · ",
          anchor(demo.prometheus.alerts, "Alerts"), " · ", anchor(demo.prometheus.url, "Prometheus")),
      ]);
}

const hostTable = (hosts, job) => card("Hosts", table([
  { title: "Host", value: "name", cell: ({ name, path }) => (path ? anchor(path, name) : name) },
  { title: "Outlook", value: ({ tone, sentence }) => `${URGENCY.indexOf(tone)} ${sentence}`, cell: (host) => verdictLine(host) },
  { title: "Memory used", value: "memory", format: (share) => meter(share, undefined, share > 0.8 ? "warning" : "neutral") },
  { title: "CPU busy", value: "cpu", format: (share) => meter(share, undefined, share > 0.8 ? "warning" : "neutral") },
  job && { title: `Room for ${job.name}`, value: "room", format: format.share, help: `the chance that its next run finds ${job.needs}. The command “loadvane place” chooses among hosts by it.` },
], hosts, { sort: "Outlook" }));

function batchJobs(demo, jobs) {
  if (!jobs?.applications.length) return card("Batch jobs", note("The sidecar is learning the simulated job log…"));
  const href = ({ application }) => `${demo.jobs}#${new URLSearchParams({ application })}`, said = jobsAnswer(jobs);
  const most = jobs.applications.toSorted((a, b) => unused(b, "memory") - unused(a, "memory")).slice(0, 5);
  return card("Batch jobs", verdictLine(said, said.about && href(said.about)),
    table([{ title: "Application", cell: (one) => anchor(href(one), one.application) }, { title: "Ask for", cell: (one) => inlineCode(one.sbatch.join(" ")) }],
      most, { fixed: true, key: (one) => one.application }),
    note(anchor(demo.jobs, `All ${plural(jobs.applications.length, "application")}`)));
}

const reports = (demo) => card("Reports",
  note("Each is made by the real command when you first open it, which takes some seconds."),
  table([
    { title: "Question", value: "question",
      cell: ({ question, path, lacks_extra: lacks }) => (lacks ? [question, note("To see it, run ", inlineCode("pip install '.[analysis]'"), " in the clone, with .venv active.")] : path ? anchor(path, question) : question) },
    { title: "Command", value: "command", cell: ({ command }) => inlineCode(`loadvane ${command}`) },
  ], demo.reports, { fixed: true }));

page(() => {
  const demo = live("api/v1/demo", 1);
  if (!demo) return note("Loading…");
  const jobs = demo.jobs && live(`${demo.jobs}api/v1/applications`, 30, (data) => data.expires), job = nextJob(jobs);
  const forecasts = demo.forecaster && live(`${demo.forecaster}api/v1/forecasts`, 3);
  const hosts = demo.hosts.map((host) => readHost(host, job));
  const [worst] = hosts.filter(({ report }) => report).sort((a, b) => (a.left ?? 1e9) - (b.left ?? 1e9) || b.memory - a.memory);
  return [
    headline(findings(hosts, forecasts, demo), hosts, demo),
    columns(
      card("Memory", worst ? [text("Free on ", anchor(worst.path, worst.name)), signalChart(worst.report, worst.report.signals.free_mem, format.bytes)] : note("Loading…")),
      capacity(demo, forecasts), batchJobs(demo, jobs)),
    hostTable(hosts, job),
    reports(demo),
    note("Nothing here is a real machine. The signals and the job log are made up, and the programs that learn from them are the real ones."),
  ];
});
