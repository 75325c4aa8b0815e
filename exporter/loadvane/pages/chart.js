// Lines, dots, bars and bands as SVG. The readout stops only where there is a point, and names only the series that have one there.

const CHARACTER_WIDTH = 6.6; // pixels, in an axis's labels
const knownAt = (one, index) => (one.low ? isKnown(one.low[index]) && isKnown(one.high[index]) : isKnown(one.y[index]));

// The stretches of indexes over which the series is known.
function stretches(one) {
  const found = [[]];
  one.x.forEach((_, index) => (knownAt(one, index) ? found.at(-1).push(index) : found.push([])));
  return found.filter((indexes) => indexes.length);
}

function drawSeries(one, toX, toY, barWidth) {
  const point = (values) => (index) => `${toX(one.x[index]).toFixed(1)},${toY(values[index]).toFixed(1)}`;
  if (one.low) {
    const outline = (run) => `M${[...run.map(point(one.high)), ...[...run].reverse().map(point(one.low))].join("L")}Z`;
    return svg("path", { d: stretches(one).map(outline).join(""), fill: one.color, opacity: 0.18 });
  }
  const runs = one.dots || one.bars ? stretches(one).flat().map((index) => [index]) : stretches(one);
  return svg("path", {
    d: runs.map((run) => `M${run.map(point(one.y)).join("L")}${one.bars ? `V${toY(0).toFixed(1)}` : "h0"}`).join(""),
    fill: "none", stroke: one.color, "stroke-width": one.bars ? barWidth : one.dots ? 6 : 1.7, opacity: one.dots ? 0.7 : null,
    "stroke-linecap": one.bars ? "butt" : "round", "stroke-linejoin": "round", "stroke-dasharray": one.dashed ? "5 4" : null,
  });
}

const readableAt = (one, index) => knownAt(one, index) && !(one.joins && index === 0);
const swatch = (one) => el("i", { class: ["low", "dots", "bars", "dashed"].find((kind) => one[kind]), style: `color:${one.color}` });

class LineChart extends Widget {
  #at; // the x that is read out
  #pointer; // where the mouse is, in pixels, while it is over the chart
  #view; // what the last drawing worked out

  constructor() {
    super();
    this.onpointerdown = this.onpointermove = (event) => {
      const offset = event.clientX - this.getBoundingClientRect().left;
      this.#pointer = event.pointerType === "mouse" ? offset : null;
      this.#read(this.#view.fromX(offset));
    };
    // A finger hides the chart, so its readout stays until the focus moves on.
    this.onpointerleave = (event) => event.pointerType === "mouse" && this.#read((this.#pointer = null));
    this.onblur = () => this.#pointer == null && this.#read(null);
    this.onkeydown = (event) => {
      const stops = this.#stops(), last = stops.length - 1, leap = Math.ceil(stops.length / 10);
      const move = { ArrowLeft: -1, ArrowRight: 1, PageUp: -leap, PageDown: leap, Home: -Infinity, End: Infinity }[event.key];
      if (event.key === "Escape") this.#read(null);
      if (!move || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.#pointer = null;
      const start = this.#at == null && isFinite(move) ? this.#nearest(this.spec.marker ?? stops[last]) : this.#nearest(this.#at) + move;
      this.#read(stops[Math.min(Math.max(start, 0), last)]);
    };
  }

  #stops() {
    const xs = (one) => one.x.filter((_, index) => readableAt(one, index));
    return (this.#view.stops ??= [...new Set(this.#view.named.flatMap(xs))].sort((a, b) => a - b));
  }

  #nearest(x) {
    return this.#stops().reduce((best, stop, index, all) => (Math.abs(stop - x) < Math.abs(all[best] - x) ? index : best), 0);
  }

  #read(x) {
    const { named, limits, toX, toY, write, bottom } = this.#view;
    const at = (this.#at = x == null ? null : this.#stops()[this.#nearest(x)]);
    const points = at == null ? [] : named.map((one) => [one, one.x.findIndex((own, index) => own === at && readableAt(one, index))])
      .filter(([, index]) => index >= 0);
    const reading = (one, value) => el("div", {}, swatch(one), `${one.name} `, el("b", {}, value));
    const readout = this.querySelector(".readout");
    patch(this.querySelector(".cursor"), at != null && [
      svg("line", { x1: toX(at), x2: toX(at), y1: 8, y2: bottom, stroke: "var(--muted)" }),
      points.map(([one, index]) => one.y && svg("circle", { cx: toX(at), cy: toY(one.y[index]), r: 4, fill: one.color, stroke: "var(--card)" })),
    ]);
    patch(readout, at != null && [
      el("div", { class: "muted" }, (this.spec.xFormat ?? format.time)(at)),
      points.map(([one, index]) => reading(one, one.y ? write(one.y[index]) : `${write(one.low[index])} to ${write(one.high[index])}`)),
      limits.map((limit) => reading(limit, write(limit.y))),
    ]);
    if (at == null) return;
    const left = toX(at) > this.width / 2 ? toX(at) - 12 - readout.offsetWidth : toX(at) + 12;
    readout.style.left = `${Math.max(Math.min(left, this.width - readout.offsetWidth), 0)}px`;
  }

  #xTicks(low, high, room) {
    const { xFormat, xTicks, series } = this.spec;
    if (!xFormat) return timeTicks(low, high, Math.max(room / 70, 2));
    const longest = Math.max(...(xTicks ?? [low, high]).map((value) => `${xFormat(value)}`.length));
    const most = Math.max(Math.min(room / (longest * CHARACTER_WIDTH + 16), 10), 1);
    if (xTicks) return labelled(xTicks.filter((_, index) => index % Math.ceil(xTicks.length / (most + 1)) === 0), xFormat);
    const step = roundStep((high - low) / most, Math.max(-low, high), xFormat);
    return labelled(multiples(low, high, series.every((one) => one.x.every(Number.isInteger)) ? Math.max(step, 1) : step), xFormat);
  }

  draw() {
    const { yFormat: write = format.number, zero, log, marker, markerLabel = "now", height = 220 } = this.spec;
    const series = this.spec.series.map((one, index) => ({ color: COLORS[index % COLORS.length], ...one }));
    const limits = present(this.spec.limits ?? []).map((limit) => ({ color: "var(--red)", dashed: true, ...limit }));
    const named = series.filter((one) => one.name), bars = series.find((one) => one.bars);
    const values = [...series.flatMap((one) => one.y ?? [...one.low, ...one.high]), ...limits.map(({ y }) => y), ...(zero || bars ? [0] : [])];
    const axis = (log ? logAxis : linearAxis)(values, write, height / 45);
    const [first, last] = extent(series.flatMap((one) => one.x));
    const margin = first === last ? 1 : bars ? (last - first) / Math.max(bars.x.length - 1, 1) / 2 : 0;
    const [low, high] = [first - margin, last + margin];
    const left = 10 + CHARACTER_WIDTH * Math.max(...axis.ticks.map(([, words]) => words.length), 1);
    const [right, bottom] = [Math.max(this.width - 6, left + 1), height - 24];
    const toX = (value) => left + ((right - left) * (value - low)) / (high - low);
    const toY = (value) => bottom - (bottom - 14) * axis.share(value);
    const fromX = (offset) => low + ((offset - left) * (high - low)) / (right - left);
    this.#view = { named, limits, toX, toY, fromX, write, bottom };

    const across = (y, look) => svg("line", { x1: left, x2: right, y1: toY(y), y2: toY(y), ...look });
    const centred = (x, y, words, kind) => {
      const half = (`${words}`.length * CHARACTER_WIDTH) / 2;
      return svg("text", { class: kind, x: Math.min(Math.max(toX(x), half), this.width - half), y, "text-anchor": "middle" }, words);
    };
    this.ariaLabel = `Chart of ${named.map((one) => one.name).join(", ")}. The arrow keys read it out.`;
    patch(this,
      svg("svg", { height, "aria-hidden": true },
        axis.ticks.map(([value, words]) => [
          across(value, { stroke: "var(--rule)" }), svg("text", { class: "y", x: left - 6, y: toY(value) + 4, "text-anchor": "end" }, words),
        ]),
        this.#xTicks(low, high, right - left).map(([value, words]) => centred(value, height - 6, words, "x")),
        marker != null && [svg("line", { x1: toX(marker), x2: toX(marker), y1: 12, y2: bottom, stroke: "var(--grey)" }), centred(marker, 9, markerLabel)],
        series.map((one) => drawSeries(one, toX, toY, Math.max((0.7 * (right - left)) / (one.x.length + 1), 1))),
        limits.map(({ y, color }) => across(y, { stroke: color, "stroke-width": 1.5, "stroke-dasharray": "5 4" })),
        svg("g", { class: "cursor" })),
      el("div", { class: "legend" }, [...named, ...limits].map((one) => el("span", {}, swatch(one), one.name))),
      this.querySelector(".readout") ?? el("div", { class: "readout", role: "status" }));
    this.#read(this.#pointer == null ? this.#at : fromX(this.#pointer));
  }
}
customElements.define("line-chart", LineChart);

// A series is {name, x, y, color, dashed, dots, bars} or, for a band, {name, x, low, high, color}. null breaks a line,
// and a series without a name is not read out. Nor is the first point of one that `joins` another there.
// x is Unix time, unless `xFormat` is given.
// Options: yFormat, xFormat, xTicks, zero, log, height, `limits` ([{name, y, color}], level lines), and `marker`
// (an upright line at that x) with its `markerLabel`.
const chart = (spec) => Widget.create("line-chart", { class: "chart", tabindex: 0, role: "group" }, { ...spec, series: present(spec.series) });
