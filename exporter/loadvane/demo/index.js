function link([title, href]) {
  const warning = el("span", { class: "bad" });
  if (href.startsWith("/hosts/")) {
    poll(`${href}api/v1/forecast`, 30, (report) => {
      const left = report.signals.free_mem.seconds_to_limit["0.5"];
      warning.textContent = left == null ? "" : ` runs out of memory in about ${format.roughly(left)}`;
    });
  }
  return el("li", {}, el("a", { href }, title), warning);
}

show(
  card("Nothing here is a real machine",
    note("The hosts' signals and the job log are made up. The exporter and the sidecar that learn from them are the real ones."),
    el("ul", {}, Object.entries(DATA).map(link))),
);
