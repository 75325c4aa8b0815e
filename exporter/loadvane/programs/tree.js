// Draws DATA.nodes as a phylogram. Children come before their parents, and leaves in drawing order.
const ROW = 18; // pixels
const FIRM = 0.7; // support
const { nodes, leftOut } = DATA;
const leaves = nodes.filter((node) => !node.children), inner = nodes.filter((node) => node.children);
const labels = [...new Set(leaves.map((leaf) => leaf.label))].sort();
const deepest = Math.max(...leaves.map((leaf) => leaf.depth)) || 1;
const x = (node) => 1 + (node.depth / deepest) * 98; // of 100, which is stretched to the room that there is
const groups = DATA.groups.map((one) => ({ ...one, members: leaves.filter((leaf) => leaf.group === one.group) }));
const tested = groups[0].support != null;

leaves.forEach((leaf, row) => (leaf.y = (row + 0.5) * ROW));
for (const node of inner) {
  node.children = node.children.map((index) => nodes[index]);
  node.y = (node.children[0].y + node.children.at(-1).y) / 2;
  for (const key of ["group", "label"]) node[key] = node.children.every((child) => child[key] === node.children[0][key]) ? node.children[0][key] : null;
}

function headline() {
  const loose = groups.filter(({ support }) => support < FIRM).length, names = groups[0].members.map((leaf) => leaf.name);
  return answer(leftOut.length ? "warning" : "neutral", `The ${plural(leaves.length, "program")} fall into ${plural(groups.length, "group")}.`,
    text(`The largest has ${new Intl.ListFormat("en").format(names.length > 5 ? [...names.slice(0, 4), `${names.length - 4} more`] : names)}. `,
      tested ? `${format.count(groups.length - loose)} of the groups mostly stay together when some programs are taken away.` : "Add --jackknife to see how firm the groups are."),
    leftOut.length > 0 && warning(`Left out: ${plural(leftOut.length, "file")}, listed below.`));
}

function tree(key, colour) {
  const line = (d, stroke, look) => svg("path", { d, fill: "none", stroke, "vector-effect": "non-scaling-stroke", ...look });
  const height = (leaves.length + 1) * ROW, step = +(deepest / 5).toPrecision(1);
  const row = (look, ...words) => el("div", { style: `height:${ROW}px;overflow:hidden;white-space:nowrap;text-overflow:ellipsis;${look}` }, words);
  return el("div", { class: "tree", style: "display:grid;gap:6px;grid-template-columns:minmax(0,1fr) minmax(0,min(55%,420px));font-size:12px" },
    svg("svg", { width: "100%", height, viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": "Tree of programs" },
      leaves.map((leaf) => line(`M${x(leaf)},${leaf.y}H100`, "var(--rule)", { "stroke-dasharray": "2 3" })),
      inner.map((node) => node.children.map((child) => line(`M${x(node)},${node.y}V${child.y}H${x(child)}`, colour(child[key]), { "stroke-width": 1.5 }))),
      line(`M${100 - (step / deepest) * 98},${height - ROW / 2}H100`, "var(--ink)")),
    el("div", {},
      leaves.map((leaf) => row(`color:${colour(leaf[key])}`, leaf.name, el("span", { class: "muted" }, ` · group ${leaf.group}`, labels.length > 1 && ` · ${leaf.label}`))),
      row("", `a distance of ${step}`)));
}

page(() => {
  const key = chosen("colour") === "label" ? "label" : "group";
  // Groups take their colours in drawing order, so that neighbours differ.
  const values = key === "label" ? labels : [...new Set(leaves.map((leaf) => leaf.group))];
  const colour = (value) => (value == null ? "var(--muted)" : COLORS[values.indexOf(value) % (COLORS.length - 1)]);
  const folders = ({ members }) => [...Map.groupBy(members, (leaf) => leaf.label)].map(([label, own]) => `${label} (${own.length})`).join(", ");
  return [
    headline(),
    card("Groups", table([
      { title: "Group", value: ({ group }) => `Group ${group}`, cell: ({ group }) => el("b", { style: key === "group" && `color:${colour(group)}` }, `Group\u00a0${group}`) },
      { title: "Programs", value: ({ members }) => members.map((leaf) => leaf.name).sort(COLLATOR.compare).join(", ") },
      { title: "Size", value: ({ members }) => members.length, format: format.count },
      tested && { title: "Support", value: "support", format: format.ratio, help: "how much of the group stays together when some programs are taken away, from 0 to 1." },
      labels.length > 1 && { title: "Folders", value: folders },
    ], groups)),
    leftOut.length > 0 && card("Left out", table(["File", "Why"], leftOut)),
    card("Tree", note(`Programs are close if they compress well together. ${DATA.method}`),
      choice("Colour by", "colour", [["group", "group"], ["label", "folder"]]), tree(key, colour)),
  ];
});
