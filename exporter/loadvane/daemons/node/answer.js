// What a node's /api/v1/forecast says, in one sentence and as a chart. The demo's index uses them too.

const WARM_SECONDS = 3600; // `auto` needs about this much history
const LITTLE_IDLE = 0.1, LITTLE_MEMORY = 0.05; // shares of the machine
const BRIDGED_SECONDS = 120;
const DRAWN_SECONDS = 4 * 3600; // of the past, and of the way to running out

const nodeExpires = (report) => report.time + 3 * report.interval + 10;

// When the signal is first at `level` or below: "now", "in 15 minutes" or undefined.
function whenBelow(report, signal, level) {
  if (isKnown(signal.now) && signal.now <= level && signal.predicted[0] <= level) return "now";
  const seconds = Object.values(report.horizons).find((_, index) => isKnown(signal.predicted[index]) && signal.predicted[index] <= level);
  return seconds && `in ${format.roughly(seconds)}`;
}

// {tone, sentence, detail}
function nodeAnswer(report) {
  const { free_mem: memory, cpu_idle: cpu } = report.signals, say = (tone, sentence, detail) => ({ tone, sentence, detail });
  const { 0.1: soonest, 0.5: likely, 0.9: latest } = memory.seconds_to_limit;
  if (memory.now == null) return say("trouble", "Free memory could not be read.", "The exporter's log says why.");
  if (likely === 0) return say("trouble", "Memory has run out.");
  if (likely != null) {
    const late = latest == null ? "It may also stop falling." : `It is 90% sure within ${format.roughly(latest)}.`;
    const when = (likely < 43200 ? format.clock : format.moment)(report.time + likely);
    return say("trouble", `Memory runs out in about ${format.roughly(likely)}.`,
      `That is at ${when}. There is a 10% chance of it within ${format.roughly(soonest)}. ${late}`);
  }
  const lasts = `Memory is not expected to run out in the next ${format.roughly(memory.limit_reach)}.`;
  if (soonest != null) {
    return say("warning", `Memory may run out in ${format.roughly(soonest)} (1 chance in 10).`,
      `More likely it lasts for ${format.roughly(memory.limit_reach)}. The chance comes from how far it has swung or drifted before, and a short peak counts.`);
  }
  const [tight, busy] = [whenBelow(report, memory, LITTLE_MEMORY * memory.ceiling), whenBelow(report, cpu, LITTLE_IDLE)];
  if (tight) return say("warning", `Under ${format.share(LITTLE_MEMORY)} of memory is free ${tight}.`, lasts);
  if (busy) return say("warning", `The CPUs are over ${format.share(1 - LITTLE_IDLE)} busy ${busy}.`, lasts);
  if (report.history_seconds < WARM_SECONDS) return say("neutral", "Warming up. So far, memory shows no sign of running out.");
  return say("healthy", lasts);
}

// History from Prometheus may fill only every fourth slot, which would be drawn as dust. Longer gaps stay open.
function measured(times, values) {
  const [x, y] = [[], []];
  values.forEach((value, index) => {
    if (value == null && times[index] - x.at(-1) < BRIDGED_SECONDS) return;
    x.push(times[index]);
    y.push(value);
  });
  return { x, y };
}

function signalChart(report, signal, write) {
  const values = signal.past.slice(-Math.max(Math.ceil(DRAWN_SECONDS / report.interval), 60));
  const past = values.map((_, index) => report.time - (values.length - 1 - index) * report.interval);
  const left = signal.seconds_to_limit?.["0.5"], runsOut = left > 0 && left <= DRAWN_SECONDS;
  // A young exporter's few samples would be a sliver beside an hour ahead, so look ahead about as far as back.
  const seconds = Object.values(report.horizons), reach = Math.max(4 * (report.time - past[0]), runsOut ? left : 0);
  const count = Math.max(seconds.filter((ahead) => ahead <= reach).length, 1);
  const x = [0, ...seconds.slice(0, count)].map((ahead) => report.time + ahead);
  const fromNow = (ahead) => [signal.now, ...ahead.slice(0, count)];
  const forecast = { x, y: fromNow(signal.predicted) };
  // The line between two horizons would reach 0 too late.
  const earlier = x.filter((time) => time < report.time + left).length;
  if (runsOut && forecast.y.slice(earlier).every((value) => value === 0)) {
    forecast.x = x.toSpliced(earlier, 0, report.time + left);
    forecast.y = forecast.y.toSpliced(earlier, 0, 0);
  }
  return chart({
    yFormat: write, marker: report.time, zero: left != null,
    series: [
      { name: "measured", ...measured(past, values), color: COLORS[0] },
      { name: "forecast", ...forecast, color: COLORS[1], dashed: true, joins: true },
      { name: "90% range", x, low: fromNow(signal.lower), high: fromNow(signal.upper), color: COLORS[1], joins: true },
    ],
  });
}
