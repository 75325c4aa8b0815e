const { report, plots, resources } = DATA;
const SCOPES = { job: "", task: " per task", cpu: " per CPU", node: " per node" };
const LISTED = 25;
const count = (value) => value.toLocaleString("en");
const tenths = (value) => value.toLocaleString("en", { minimumFractionDigits: 1, maximumFractionDigits: 1, signDisplay: "negative" });
const total = (key) => report.savings.reduce((sum, saving) => sum + saving[key], 0);

function headline(title, saved, requested, unit) {
  return total(requested) > 0 && card(
    title,
    el("div", { class: `figure ${total(saved) > 0 ? "good" : "bad"}` }, `${format.number(total(saved))} ${unit}`),
    note(`${format.share(total(saved) / total(requested))} of the ${format.number(total(requested))} ${unit} that users asked for`),
  );
}

function savings() {
  if (!report.savings.length) return card("Savings", note("The log has no time or memory requests to compare with."));
  const pair = (saved, requested) => (requested ? [tenths(requested), tenths(saved)] : [null, null]);
  const rows = report.savings.map((one) => [
    one.application, count(one.runs), ...pair(one.saved_hours, one.requested_hours),
    ...pair(one.saved_memory_gib_hours, one.requested_memory_gib_hours), count(one.killed),
  ]);
  const head = ["Application", "Runs", "Hours asked", "Hours saved", "GiB-hours asked", "GiB-hours saved", "Runs killed"];
  const rest = el("details", {}, el("summary", {}, `${count(rows.length - LISTED)} more applications`));
  rest.addEventListener("toggle", () => rest.append(table(head, rows.slice(LISTED))), { once: true });
  return [
    columns(
      headline("Time limits saved", "saved_hours", "requested_hours", "hours"),
      headline("Memory saved", "saved_memory_gib_hours", "requested_memory_gib_hours", "GiB-hours"),
      card(
        "The price", el("div", { class: "figure" }, `${count(total("killed"))} of ${count(total("runs"))} runs`),
        note("fitted their own request but not ours. Savings come from cutting each request down to ours, less a second try for each of these."),
      ),
    ),
    card("Savings by application", table(head, rows.slice(0, LISTED)), rows.length > LISTED && rest),
  ];
}

function accuracy([resource, { title, unit }]) {
  const write = formatIn(unit);
  const of = (scores) => scores.filter((score) => score.resource === resource);
  const errors = (scores, suffix = "") => of(scores).map((score) => [
    score.method + suffix, count(score.jobs), write(score.absolute_error).replace(" ", "\u00a0"), format.ratio(score.relative_error),
    format.share(score.share_too_high), format.share(score.share_too_low),
  ]);
  const bounds = of(report.bounds).map((score) => [
    score.source === "auto" ? "Ours" : "Users' own", count(score.jobs), format.share(score.miss_rate), format.ratio(score.waste),
  ]);
  return bounds.length > 0 && card(
    title,
    table(["Method", "Jobs", "Error", "Relative", "High", "Low"], [...errors(report.errors), ...errors(report.every_job, ", all")]),
    el("br"),
    table(["Request", "Jobs", "Exceeded", "Waste"], bounds),
  );
}

function runs() {
  const charts = columns();
  function draw(plot) {
    const x = plot.used[0].map((_, index, shown) => plot.runs - shown.length + index + 1);
    charts.replaceChildren(...Object.values(resources).flatMap(({ title, unit, kill_status, follows_memory_scope }, index) => {
      const series = [
        { name: "Used", x, y: plot.used[index], dots: true },
        { name: "Upper bound", x, y: plot.upper[index] },
        { name: "Estimate", x, y: plot.estimate[index] },
        { name: "User's request", x, y: plot.requested[index], dashed: true, color: "var(--grey)" },
      ].filter((one) => one.y.some((value) => value != null));
      if (!plot.used[index].some((value) => value != null)) return [];
      const scope = follows_memory_scope ? SCOPES[plot.memory_scope] : "";
      return el("div", {}, note(title + scope), chart({ series, yFormat: formatIn(unit), xFormat: (run) => `run ${Math.round(run)}`, log: kill_status != null, zero: true }));
    }));
  }
  if (!plots.length) return null;
  draw(plots[0]);
  const options = plots.map((plot) => el("option", {}, plot.application));
  const choice = el("select", { "aria-label": "Application", change: () => draw(plots[choice.selectedIndex]) }, options);
  return card("Latest runs, against what was said at their submission", el("p", {}, choice), charts);
}

show(
  savings(),
  runs(),
  columns(Object.entries(resources).map(accuracy)),
  note(
    `${count(report.jobs)} jobs, each estimated from those that had ended at its submission. Our requests aim to be exceeded by `,
    `${format.share(report.miss_rate)} of jobs. Relative error and waste are shares of what was used. Methods are compared on the `,
    "jobs that the paper's methods answer; the row marked “all” adds first runs and very short ones.",
  ),
);
