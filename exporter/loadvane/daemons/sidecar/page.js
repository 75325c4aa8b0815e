

const RESOURCES = DATA.resources;
const FIGURES = Object.entries(RESOURCES).flatMap(([name, { title, kill_status }]) => [
  { name, title, field: "estimate" }, ...(kill_status ? [{ name, title: "safe", field: "safe" }] : []),
]);
const SHOWN = 15;
const filter = el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter applications", input: drawList });
const [detail, list, accuracy, logs] = [el("div"), el("div"), el("div"), el("div")];
let overview;

const chosen = () => new URLSearchParams(location.hash.slice(1)).get("application") ?? overview.applications[0]?.application;
const over = (part, whole) => (whole ? part / whole : null);

function drawList() {
  const matching = overview.applications.filter((one) => one.application.toLowerCase().includes(filter.value.toLowerCase()));
  const rows = matching.slice(0, SHOWN).map(({ application, runs, resources, memory_unit }) => [
    el("a", { href: `#${new URLSearchParams({ application })}` }, application),
    runs.toLocaleString("en"),
    ...FIGURES.map(({ name, field }) => {
      const amount = resources[name]?.[field];
      return formatIn(RESOURCES[name].unit)(amount) + (RESOURCES[name].follows_memory_scope && amount != null ? memory_unit : "");
    }),
  ]);
  const unlisted = matching.length - rows.length;
  list.replaceChildren(
    table(["Application", "Runs", ...FIGURES.map(({ title }) => title)], rows),
    unlisted ? note(`${unlisted} more: filter to find them.`) : "",
    overview.dropped ? note(`${overview.dropped} with fewer runs are over publish.max_applications. The API still answers for them.`) : "",
  );
}

function plot(resource, runs, next, memoryUnit) {
  const { title, unit, follows_memory_scope } = RESOURCES[resource];
  const write = formatIn(unit);
  const { used, requested, estimate, upper } = runs.resources[resource];
  const x = used.map((_, index) => index + 1 - used.length);
  const where = (test) => used.map((value, index) => (test(runs.statuses[index]) ? value : null));
  const series = [
    { name: "used", y: where((status) => status === "completed"), dots: true, color: "var(--blue)" },
    { name: "failed or killed", y: where((status) => status !== "completed"), dots: true, color: "var(--red)" },
    { name: "estimate", y: estimate, color: "var(--green)" },
    { name: "upper bound", y: upper, color: "var(--orange)" },
    { name: "user's request", y: requested, dashed: true, color: "var(--grey)" },
  ].filter((one) => one.y.some((value) => value != null));
  const positive = series.flatMap((one) => one.y).filter((value) => value > 0);
  const log = Math.max(...positive) > 50 * Math.min(...positive);
  const xFormat = (value) => (Math.round(value) ? `${-Math.round(value)} ago` : "latest");
  const xTicks = x.length < 6 ? x : undefined;
  const fared = next?.miss_ratio == null ? "" : ` Lately ${format.share(next.miss_ratio)} of runs went above the upper bound.`;
  const advice = next?.safe == null ? "Keep your own request" : `Ask for ${write(next.safe)}`;
  return card(
    follows_memory_scope ? title + memoryUnit : title,
    chart({ series: series.map((one) => ({ ...one, x })), yFormat: write, xFormat, xTicks, zero: true, log }),
    next?.estimate != null && note(`Next run: about ${write(next.estimate)}. ${advice}: ${next.reason}.${fared}`),
  );
}

async function drawDetail() {
  const application = chosen();
  if (application == null) return detail.replaceChildren(card("No jobs yet", note("Applications appear as their jobs end.")));
  const reply = await fetch(new URL(`api/v1/runs?${new URLSearchParams({ application })}`, location.origin + location.pathname));
  if (!reply.ok || application !== chosen()) return;
  const runs = await reply.json();
  const summary = overview.applications.find((one) => one.application === application);
  detail.replaceChildren(
    el("h2", {}, application),
    summary?.sbatch.length ? el("p", {}, "For sbatch: ", el("code", {}, summary.sbatch.join(" "))) : "",
    note(`Its latest ${runs.times.length} runs, each against what was said at its submission.`),
    columns(Object.keys(runs.resources).map((resource) => plot(resource, runs, summary?.resources[resource], summary?.memory_unit ?? ""))),
  );
}

function drawAccuracy() {
  const title = (score) => RESOURCES[score.resource].title;
  const errors = overview.errors.map((score) => [
    title(score), score.method, format.ratio(over(score.error_sum, score.used_sum)),
    format.share(score.too_high / score.jobs), format.share(score.too_low / score.jobs),
  ]);
  const bounds = overview.bounds.map((score) => [
    title(score), score.source === "user" ? "users'" : "ours", score.jobs.toLocaleString("en"),
    format.share(score.missed / score.jobs), format.ratio(over(score.excess_sum, score.used_sum)),
  ]);
  accuracy.replaceChildren(columns(
    card("Requests", table(["Resource", "Whose", "Jobs", "Exceeded", "Waste"], bounds),
      note(`Ours aim to be exceeded by ${format.share(overview.miss_rate)} of jobs. Waste is the excess over what was used.`)),
    card("Estimates", table(["Resource", "Method", "Relative error", "Too high", "Too low"], errors),
      note("All methods on the same jobs: those whose application had run often enough for each.")),
  ));
}

function drawLogs() {
  const rows = overview.logs.map((log) => [
    log.name, el("span", { class: log.up ? null : "bad" }, log.up ? "read" : "not read: see the sidecar's log"),
    log.jobs.toLocaleString("en"), log.skipped.toLocaleString("en"), format.time(log.last_job),
  ]);
  logs.replaceChildren(card("Logs", table(["Log", "State", "New jobs", "Skipped", "Last new job"], rows),
    note(`Counted since the sidecar started. The history holds ${overview.jobs.toLocaleString("en")} jobs.`)));
}

show(detail, card("Applications", filter, list), accuracy, logs);
addEventListener("hashchange", () => drawDetail().then(() => scrollTo(0, 0)));
poll("api/v1/applications", 15, (data) => {
  overview = data;
  for (const draw of [drawDetail, drawList, drawAccuracy, drawLogs]) draw();
});
