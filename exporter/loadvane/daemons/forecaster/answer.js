// What the forecaster's /api/v1/forecasts says in one sentence. The demo's index uses it too.

const SUBJECTS = {
  inodes: "The inode table of", volumes: "The volume", memory: "Memory on", cpu: "CPU on", network: "The link",
  pressure: "The pressure of", cluster_cpu: "Requested CPU of", cluster_memory: "Requested memory of",
};
const URGENT_SECONDS = 7 * 86400;

const limitTimes = (row) => ["0.1", "0.5", "0.9"].map((chance) => row.seconds_to_limit[chance]);
const seriesCount = (overview) => overview.entries.reduce((sum, entry) => sum + entry.series, 0);

function subject({ forecast, name }) {
  if (forecast === "filesystems" || forecast === name) return name;
  return Object.hasOwn(SUBJECTS, forecast) ? `${SUBJECTS[forecast]} ${name}` : `${forecast} (${name})`;
}

// {tone, sentence} for one series.
function seriesAnswer(row) {
  const [early, likely, late] = limitTimes(row), write = formatIn(row.unit), limit = write(row.limit);
  const say = (tone, words) => ({ tone, sentence: `${subject(row)} ${words}.` });
  if (row.limit == null) return say("neutral", `is at ${write(row.value)}, and has no limit`);
  const [does, toDo, done] = row.unit === "share" && row.limit === 1 && row.above ? ["is full", "be full", "is full now"]
    : row.above ? [`reaches ${limit}`, `reach ${limit}`, `has reached ${limit}`]
    : [`falls to ${limit}`, `fall to ${limit}`, `has fallen to ${limit}`];
  if (early == null) return say("healthy", `is unlikely to ${toDo} within 30 days`);
  if (likely == null) return say("warning", `may ${toDo} in ${format.roughly(early)} (1 chance in 10)`);
  if (likely === 0) return say("trouble", done);
  const [from, to] = [format.roughly(early), late == null ? "over 30 days" : format.roughly(late)];
  const [count, unit] = from.split(" "), range = `${to.includes(unit) ? count : from} to ${to}`;
  return say(likely <= URGENT_SECONDS ? "trouble" : "warning", `${does} in ${format.roughly(likely)}${from === to ? "" : ` (${range})`}`);
}

// The same for all of them. It is healthy only if nothing is missing.
function forecasterAnswer({ entries, series: [first] }) {
  const failing = entries.some((entry) => entry.error), waiting = entries.some((entry) => !entry.ready);
  const whole = !failing && !waiting && !entries.some((entry) => entry.dropped);
  if (first && limitTimes(first)[0] != null) return seriesAnswer(first);
  const [tone, sentence] = first?.limit != null
    ? [whole ? "healthy" : failing ? "warning" : "neutral", `Nothing ${whole ? "" : "that is forecast "}is likely to run out within 30 days.`]
    : first ? [failing ? "warning" : "neutral", "No series has a limit."]
    : failing ? ["trouble", "There are no fresh forecasts."]
    : waiting ? ["neutral", "Fetching history."] : ["warning", "No query gives a series with an hour of history."];
  return { tone, sentence };
}
