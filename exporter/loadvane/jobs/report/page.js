const UNITS = {
  core: { title: "Cores", hours: "core-hours", amount: format.cores },
  gib: { title: "Memory", hours: "GiB-hours", amount: format.number.suffix(" GiB") },
  gpu: { title: "GPUs", hours: "GPU-hours", amount: format.number.suffix(" GPUs") },
};
const GROUPINGS = { user: "User", account: "Account", application: "Job name", family: "Application", queue: "Queue", gpu_type: "GPU type" };
const NAMED = 3;

const unpack = ([name, now, before]) => {
  const named = (figures) => figures && Object.fromEntries(DATA.columns.map((column, index) => [column, figures[index]]));
  return { name, ...named(now), previous: named(before) };
};
const total = unpack(DATA.total);
const tables = Object.fromEntries(Object.entries(DATA.tables).map(([by, rows]) => [by, rows.map(unpack)]));
const hours = (row, unit, kind = "") => row?.[`${kind}${unit}_hours`];
const known = (row, unit) => hours(row, unit, "used_") + hours(row, unit, "idle_");
const idleShare = (row, unit) => (known(row, unit) > 0 ? hours(row, unit, "idle_") / known(row, unit) : null);
const idleHours = (row, unit) => (known(row, unit) > 0 ? hours(row, unit, "idle_") : null);
const units = Object.keys(UNITS).filter((unit) => hours(total, unit) > 0);
const measured = units.filter((unit) => idleShare(total, unit) != null);
const partly = (unit) => hours(total, unit, "unknown_") > 0.1 * hours(total, unit);
const sentenceOf = (parts) => new Intl.ListFormat("en").format(parts);
const toneOf = (share) => (share >= 0.5 ? "warning" : share < 0.25 ? "healthy" : "neutral");

function lead() {
  const when = DATA.since && DATA.until ? `, from ${format.date(DATA.since)} to ${format.date(DATA.until)}` : "";
  const scope = note(`${plural(total.jobs, "job")}${when}. Use that the log does not have is never counted as idle.`);
  const warnings = DATA.warnings.map((words) => warning(`${words[0].toUpperCase()}${words.slice(1)}.`));
  if (!measured.length) {
    const held = sentenceOf(units.map((unit) => `${format.number(hours(total, unit))} ${UNITS[unit].hours}`));
    return answer("neutral", held ? `Jobs held ${held}, and the log does not say what they used.` : "The log does not say what jobs held.", scope, warnings);
  }
  const worth = (row, kind) => measured.reduce((sum, unit) => sum + hours(row, unit, kind) * DATA.worth[unit], 0);
  const rows = tables[DATA.by], top = rows.slice(0, NAMED), idle = worth(total, "idle_");
  const shares = measured.map((unit) => `${format.share(idleShare(total, unit))} of their ${partly(unit) ? "measured " : ""}${UNITS[unit].hours}`);
  return answer(
    toneOf(idle / (idle + worth(total, "used_"))),
    `Jobs left ${sentenceOf(shares)} idle.`,
    rows.length > NAMED && idle > 0 && text(
      `${format.share(top.reduce((sum, row) => sum + worth(row, "idle_"), 0) / idle)} of `,
      term("all that was idle", `a GPU counts as ${DATA.worth.gpu} cores, and ${1 / DATA.worth.gib} GiB as one`),
      ` comes from ${sentenceOf(top.map((row) => row.name))}.`),
    scope, warnings);
}

function figures() {
  const idle = (unit) => {
    const before = idleShare(total.previous, unit), unknown = hours(total, unit, "unknown_");
    if (!measured.includes(unit)) return stat(`${UNITS[unit].title}: ${UNITS[unit].hours} held`, format.number(hours(total, unit)), "Their use is unknown.");
    return stat(`Idle ${UNITS[unit].hours}`, format.number(hours(total, unit, "idle_")),
      `of ${format.number(hours(total, unit))} held. `,
      unknown >= 0.5 && `The use of ${format.number(unknown)} is unknown. `,
      before != null && `${format.share(idleShare(total, unit))} idle, after ${format.share(before)} in the period before.`);
  };
  const lost = units.filter((unit) => hours(total, unit, "lost_") > 0).map((unit) => `${format.number(hours(total, unit, "lost_"))} ${UNITS[unit].hours}`);
  return card("In all", stats(units.map(idle), stat("Jobs killed at a limit", format.count(total.killed_jobs), lost.length > 0 && `They lost ${sentenceOf(lost)}.`)));
}

function breakdown(by, unit) {
  const rows = unit === "gpu" ? tables[by].filter((row) => row.gpu_hours > 0) : tables[by];
  const number = (title, value, help) => ({ title, value, format: (amount) => format.number(amount && +amount.toFixed(2)), help });
  const isMeasured = measured.includes(unit);
  return card("Who holds what",
    text(
      choice("By", "by", Object.keys(tables).map((name) => [name, GROUPINGS[name]]), by), " ",
      units.length > 1 && choice("In", "unit", units.map((name) => [name, UNITS[name].hours]), unit)),
    table([
      { title: GROUPINGS[by], value: "name" },
      { title: "Jobs", value: "jobs", format: format.count },
      number("Held", (row) => hours(row, unit), `${UNITS[unit].hours} that were allocated.`),
      isMeasured && number("Idle", (row) => idleHours(row, unit)),
      isMeasured && { title: "Idle share", value: (row) => idleShare(row, unit), format: (share) => (share == null ? "–" : meter(share)), help: "of the hours whose use is known." },
      isMeasured && total.previous && number("Idle before", (row) => idleHours(row.previous, unit), `from ${format.date(DATA.previous_since)} to ${format.date(DATA.since)}.`),
      !isMeasured && total.previous && number("Held before", (row) => hours(row.previous, unit)),
      isMeasured && hours(total, unit, "unknown_") > 0 && number("Unknown", (row) => hours(row, unit, "unknown_")),
      total.killed_jobs > 0 && { title: "Killed", value: "killed_jobs", format: format.count },
      total.killed_jobs > 0 && number("Lost", (row) => hours(row, unit, "lost_"), "all that the jobs held which were killed at their time or memory limit."),
    ], rows, { sort: isMeasured ? "Idle" : "Held" }));
}

function trend(unit) {
  if (!DATA.trend) return null;
  const line = (name, kind, color) => hours(total, unit, kind) > 0 && { name, x: DATA.trend.times, y: hours(DATA.trend, unit, kind), color: `var(--${color})` };
  const series = [line("held", "", "blue"), line("used", "used_", "green"), line("idle", "idle_", "orange"), line("unknown", "unknown_", "grey")];
  return card(`${UNITS[unit].title} over time`, chart({ series: series.filter(Boolean), yFormat: UNITS[unit].amount, zero: true }));
}

page(() => {
  const by = Object.hasOwn(tables, chosen("by")) ? chosen("by") : DATA.by;
  const unit = units.includes(chosen("unit")) ? chosen("unit") : units[0] ?? "core";
  return [lead(), DATA.note && card("A note to send", snippet(DATA.note)), figures(), breakdown(by, unit), columns(units.map(trend))];
});
