const { report, details } = DATA;
const { workloads, totals, findings, backtest } = report;
const inCluster = workloads.some((row) => row.kind);
const RISKS = ["oom_killed", "limit_too_low", "throttled"];
const cores = unitFormat((value, digits) => format.number.withDigits(value, digits));
const FIELDS = [
  ["CPU request", "cpu_request", cores], ["CPU limit", "cpu_limit", cores],
  ["Memory request", "memory_request", format.bytes], ["Memory limit", "memory_limit", format.bytes],
].filter(([, field]) => workloads.some((row) => row[field] != null));

const words = (finding) => finding.replaceAll("_", " ").replace(/\b(oom|hpa|cpu)\b/g, (word) => word.toUpperCase());
const changes = (row) => FIELDS.some(([, field]) => row[field] !== row.present[field]);
const whole = (value, write) => (value == null ? "none" : write(value).replace(" ", "\u00a0"));
const change = (row, field, write) =>
  (row.kind && row[field] !== row.present[field] ? `${whole(row.present[field], write)} → ${whole(row[field], write)}` : write(row[field]));

function replayed() {
  return card("Can I trust it?",
    text(`Each rule's advice at ${plural(backtest.origins, "earlier time")}, against the ${format.roughly(backtest.ahead_seconds)} that followed: ${plural(backtest.trials, "trial")}.`),
    note("KRR and the VPA (Vertical Pod Autoscaler) are other tools for this. Their rows replay their default rules.",
      inCluster && " “present” is today's requests and limits."),
    table([
      { title: "Rule", value: "rule" },
      { title: "Over memory limit", value: "memory_exceeded", format: format.share, help: "the share of containers. Loadvane aims at 3% or less." },
      { title: "Memory limits", value: "memory_limits", format: format.bytes },
      { title: "Memory requests", value: "memory_requests", format: format.bytes },
      { title: "Over CPU request", value: "cpu_exceeded", format: format.share, help: "the share of the time. Loadvane aims at 5%." },
      { title: "CPU requests", value: "cpu_requests", format: format.cores },
    ], backtest.rules));
}

function overview() {
  const tone = totals.at_risk ? "trouble" : !inCluster || workloads.some(changes) ? "neutral" : "healthy";
  const rest = report.summary.split(/(?<=\.) /), [lead] = rest.splice(totals.at_risk ? 1 : 0, 1); // a risk comes first
  return [
    answer(workloads.length ? tone : "neutral", lead, rest.length > 0 && text(rest.join(" "))),
    card(inCluster ? "Containers: those at risk first, then the largest changes" : "Workloads", table([
      { title: "Workload", value: "name", cell: (row) => link({ workload: row.name }, row.name) },
      FIELDS.map(([title, field, write]) => ({ title, value: field, format: write, cell: (row) => change(row, field, write) })),
      { title: "Memory peak", value: "memory_peak", format: format.bytes, help: "the most that one pod has used." },
      inCluster && [
        { title: "Cores freed", value: "cpu_freed", format: cores, help: "of requests, over all pods. A negative figure is a shortfall." },
        { title: "Memory freed", value: "memory_freed", format: format.bytes },
      ],
      {
        title: "Findings", value: (row) => row.findings.map(words).join(", "),
        cell: (row) => row.findings.map((one, place) => [place > 0 && ", ", toned(RISKS.includes(one) ? "trouble" : "", words(one))]),
      },
    ], workloads, { empty: "There are no workloads." })),
    Object.keys(findings).length > 0 && card("What the findings mean",
      Object.entries(findings).map(([finding, meaning]) => text(el("b", {}, `${words(finding)}: `), meaning))),
    backtest && replayed(),
  ];
}

function plot(title, row, resource, usage, yFormat) {
  const level = (name, y, color) => (y == null ? [] : { name, y, color });
  const setting = resource === "cpu" ? "request" : "limit", before = row.present[`${resource}_${setting}`];
  return usage && card(title, chart({
    yFormat, zero: true, xFormat: orDash((days) => (days ? `${format.number(days)} d` : "now")),
    series: [{
      name: `peak of each ${format.duration(usage.step)}`, y: usage.values, color: COLORS[0],
      x: usage.values.map((_, index) => ((index + 1 - usage.values.length) * usage.step) / 86400),
    }],
    limits: [
      level("advised request", row[`${resource}_request`], "var(--green)"),
      level("advised limit", row[`${resource}_limit`], "var(--red)"),
      before === row[`${resource}_${setting}`] ? [] : level(`present ${setting}`, before, "var(--grey)"),
    ].flat(),
  }));
}

function advised(row) {
  if (!changes(row)) return row.kind ? `${row.name} is left as it is.` : `There is no advice for ${row.name}.`;
  const requests = [[row.cpu_request, format.cores], [row.memory_request, format.bytes]].flatMap(([amount, write]) => (amount == null ? [] : write(amount)));
  const limit = row.memory_limit == null ? "" : `, with a memory limit of ${format.bytes(row.memory_limit)}`;
  return `For ${row.name}, request ${requests.join(" and ")}${limit}.`;
}

const margin = ({ memory_peak: peak, memory_limit: limit }) => peak > 0 && limit != null
  && text(`It has used up to ${format.bytes(peak)}, and the limit is ${format.number(+(limit / peak).toFixed(2))} times that. `,
    "Only the request reserves memory on a node. The limit is where it is killed.");

function detail(row, { cpu, memory, patch: file }) {
  return [
    back("All workloads"),
    answer(row.at_risk ? "trouble" : "neutral", advised(row),
      row.findings.map((finding) => text(findings[finding])), margin(row),
      note(`From ${format.roughly(row.history_seconds)} of history.`)),
    stats(FIELDS.map(([title, field, write]) => stat(title, write(row[field]), row.kind && `now ${row.present[field] == null ? "not set" : write(row.present[field])}`))),
    columns(plot("Memory", row, "memory", memory, format.bytes), plot("CPU, in cores", row, "cpu", cpu, cores)),
    file && card("Patch", snippet(file), note("Save it as FILE, and run: kubectl patch -f FILE --patch-file FILE")),
  ];
}

page(() => {
  const index = workloads.findIndex(({ name }) => name === chosen("workload"));
  return index < 0 ? overview() : detail(workloads[index], details[index]);
});
