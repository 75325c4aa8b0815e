// Draws DATA.nodes as a phylogram. Children come before their parents, and leaves in drawing order.
const ROW = 16, TREE_WIDTH = 800, WIDTH = 1100;
const leaves = DATA.nodes.filter((node) => !node.children);
const labels = [...new Set(leaves.map((leaf) => leaf.label))].sort();
const deepest = Math.max(...leaves.map((leaf) => leaf.depth)) || 1;
const x = (node) => 10 + (node.depth / deepest) * TREE_WIDTH;

leaves.forEach((leaf, row) => (leaf.y = (row + 1) * ROW));
for (const node of DATA.nodes.filter((node) => node.children)) {
  node.children = node.children.map((index) => DATA.nodes[index]);
  node.y = (node.children[0].y + node.children.at(-1).y) / 2;
}

function draw(key) {
  // Groups take their colours in drawing order, so that neighbours differ.
  const values = key === "label" ? labels : [...new Set(leaves.map((leaf) => leaf.group))];
  const colour = (value) => (value == null ? "var(--muted)" : COLORS[values.indexOf(value) % (COLORS.length - 1)]);
  const branches = [];
  for (const node of DATA.nodes.filter((node) => node.children)) {
    node[key] = node.children.every((child) => child[key] === node.children[0][key]) ? node.children[0][key] : null;
    for (const child of node.children) {
      const d = `M${x(node)},${node.y}V${child.y}H${x(child)}`;
      branches.push(svg("path", { d, fill: "none", stroke: colour(child[key]), "stroke-width": 1.5 }));
    }
  }
  const names = leaves.map((leaf) =>
    svg("text", { x: x(leaf) + 6, y: leaf.y + 4, fill: colour(leaf[key]), "font-size": 12 }, leaf.name,
      svg("tspan", { dx: 8, fill: "var(--muted)", "font-size": 10 }, `group ${leaf.group} · ${leaf.label}`)));
  const bottom = (leaves.length + 1.5) * ROW, step = +(deepest / 5).toPrecision(1), end = x({ depth: step });
  const scale = [
    svg("path", { d: `M10,${bottom}H${end}`, stroke: "var(--ink)" }),
    svg("text", { x: end + 6, y: bottom + 4, fill: "var(--muted)", "font-size": 11 }, `distance ${step}`),
  ];
  const choice = el("select", { change: (event) => draw(event.target.value) },
    ["group", "label"].map((name) => el("option", { selected: name === key }, name)));
  const rows = DATA.groups.map(({ group, support }) => {
    const members = leaves.filter((leaf) => leaf.group === group);
    const counts = labels.map((label) => [members.filter((leaf) => leaf.label === label).length, label]);
    const name = el("b", { style: key === "group" && `color: ${colour(group)}` }, group);
    return [name, members.length, format.ratio(support), counts.filter(([count]) => count).map((pair) => pair.join(" ")).join(", ")];
  });
  show(
    card("Tree", note(DATA.method), el("label", {}, "Colour by ", choice),
      el("div", {}, svg("svg", { width: WIDTH, height: bottom + ROW, role: "img", "aria-label": "Tree of programs" }, branches, names, scale))),
    card("Groups", table(["Group", "Programs", "Support", "Labels"], rows)),
  );
}

draw("group");
