// What the sidecar's /api/v1/applications says in one sentence. The demo's index uses it too.

const SHORTAGES = { run_time: "time", memory: "memory" };
const WASTEFUL = 1; // left over, as a share of what was used

const kills = (one) => Object.keys(SHORTAGES).reduce((sum, resource) => sum + (one.killed[resource] ?? 0), 0);
const unused = (one, resource) => (one.resources[resource]?.unused_hours == null ? null : one.resources[resource].unused_hours * one.runs);
const greatest = (applications, measure) => applications.reduce((best, one) => (measure(one) > (best ? measure(best) : 0) ? one : best), null);

function killSentence(one) {
  const lacked = Object.keys(SHORTAGES).filter((resource) => one.killed[resource]).map((resource) => SHORTAGES[resource]);
  return `${one.application} ran out of ${lacked.join(" or ")} in ${format.count(kills(one))} of its last ${plural(one.recent_runs, "run")}.`;
}

// A job that checkpoints runs to its time limit on purpose. It gets no advice on time, and is no trouble.
const inTrouble = (one, missRate) =>
  kills(one) > missRate * one.recent_runs && (one.killed.memory > 0 || one.resources.run_time?.safe != null);

// {tone, sentence, about}, where `about` is the application that it speaks of.
function jobsAnswer({ applications, logs, miss_rate: missRate }) {
  const say = (tone, sentence, about) => ({ tone, sentence, about });
  const unread = logs.find((log) => !log.up);
  if (unread) return say("trouble", `${unread.name} cannot be read, so new jobs are missed.`);
  if (!applications.length) return say("neutral", "No jobs yet. Applications appear as their jobs end.");
  const killed = greatest(applications.filter((one) => inTrouble(one, missRate)), kills);
  if (killed) return say("trouble", killSentence(killed), killed);
  for (const [resource, noun] of [["memory", "memory"], ["cpu", "CPUs"]]) {
    const worst = greatest(applications.filter((one) => one.resources[resource]?.request_waste > WASTEFUL), (one) => unused(one, resource));
    const times = worst && format.number(+(1 + worst.resources[resource].request_waste).toFixed(1));
    if (worst) return say("warning", `${worst.application} asks for ${times} times the ${noun} that it uses.`, worst);
  }
  const busiest = greatest(applications, (one) => one.runs);
  return applications.some((one) => unused(one, "memory") != null) && !applications.some((one) => kills(one) > missRate * one.recent_runs)
    ? say("healthy", "No application is often killed, or asks for over twice the memory or CPUs that it uses.", busiest)
    : say("neutral", `${busiest.application} runs most often: ${plural(busiest.runs, "run")}.`, busiest);
}
