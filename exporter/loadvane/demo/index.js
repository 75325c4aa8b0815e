show(
  card("Nothing here is a real machine",
    note("The hosts' signals and the job log are made up. The exporter and the sidecar that learn from them are the real ones."),
    el("ul", {}, Object.entries(DATA).map(([title, href]) => el("li", {}, el("a", { href }, title))))),
);
