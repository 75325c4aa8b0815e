// chart({series, ...}) draws lines, dots and bands as SVG, and reads out the values under the pointer.
// A series is {name, x, y, color, dashed, dots} or, for a band, {name, x, low, high, color}; null breaks a line.
// x is Unix time, unless xFormat is given. `marker` draws an upright rule at that x.

function roundTicks(low, high, unit = 1) {
  const rough = (high - low) / unit / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  return multiples(low, high, [1, 2, 5, 10].find((factor) => factor * power >= rough) * power * unit);
}

function multiples(low, high, step, offset = 0) {
  const first = Math.ceil((low - offset) / step);
  const count = Math.floor((high - offset) / step + 1e-9) - first + 1;
  return Array.from({ length: Math.max(count, 0) }, (_, index) => (first + index) * step + offset);
}

// Roughly powers of ten, in figures that are round in the axis's own units.
function logTicks(low, high, write) {
  const inUnits = (power) => 10 ** (power % 3) * 1024 ** Math.floor(power / 3);
  const ticks = write === format.duration ? [0.01, 0.1, 1, 10, 60, 600, 3600, 21600, 86400, 864000]
    : multiples(-6, 18, 1).map((power) => (write === format.bytes && power > 0 ? inUnits(power) : 10 ** power));
  return ticks.filter((value) => low <= value && value <= high);
}

function timeTicks(low, high, most) {
  const steps = [1, 5, 15, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, ...[1, 2, 7, 30, 90, 365].map((n) => n * 86400)];
  const step = steps.find((size) => (high - low) / size <= most) ?? (high - low) / most;
  const clock = { hour: "2-digit", minute: "2-digit", second: step < 60 ? "2-digit" : undefined, hourCycle: "h23" };
  const day = step >= 30 * 86400 ? { year: "numeric", month: "short" } : { month: "short", day: "numeric" };
  return multiples(low, high, step, new Date(low * 1000).getTimezoneOffset() * 60).map((value) => {
    const date = new Date(value * 1000);
    const midnight = !date.getHours() && !date.getMinutes() && !date.getSeconds();
    return [value, date.toLocaleString([], step >= 86400 || midnight ? day : clock)];
  });
}

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) if (value != null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (low > high) return [0, 1];
  return high - low > Math.abs(high) * 1e-9 ? [low, high] : [low, low + (Math.abs(low) * 0.1 || 1)];
}

// The stretches of indexes over which `values` is known.
function stretches(values) {
  const found = [[]];
  values.forEach((value, index) => (value == null ? found.push([]) : found.at(-1).push(index)));
  return found.filter((indexes) => indexes.length);
}

function drawSeries(one, toX, toY) {
  const point = (values) => (index) => `${toX(one.x[index]).toFixed(1)},${toY(values[index]).toFixed(1)}`;
  if (one.low) {
    const outline = (run) => `M${[...run.map(point(one.high)), ...[...run].reverse().map(point(one.low))].join("L")}Z`;
    return svg("path", { d: stretches(one.low).map(outline).join(""), fill: one.color, opacity: 0.18 });
  }
  const runs = one.dots ? stretches(one.y).flat().map((index) => [index]) : stretches(one.y);
  return svg("path", {
    d: runs.map((run) => `M${run.map(point(one.y)).join("L")}h0`).join(""),
    fill: "none", stroke: one.color, "stroke-width": one.dots ? 5 : 1.6, opacity: one.dots ? 0.6 : null,
    "stroke-linecap": "round", "stroke-linejoin": "round", "stroke-dasharray": one.dashed ? "5 4" : null,
  });
}

function chart({ series, yFormat = format.number, xFormat, xTicks, zero = false, log = false, marker, height = 220 }) {
  series = series.map((one, index) => ({ color: COLORS[index % COLORS.length], ...one }));
  const caption = el("figcaption");
  const canvas = svg("svg", { height, role: "img", "aria-label": series.map((one) => one.name).join(", ") });
  const [xLow, xHigh] = extent(series.flatMap((one) => one.x));
  const values = series.flatMap((one) => one.y ?? [...one.low, ...one.high]).filter((value) => !log || value > 0);
  const [yLow, yHigh] = extent(zero && !log ? [0, ...values] : values);
  const warp = log ? (value) => Math.log10(Math.max(value, yLow)) : (value) => value;
  const toY = (value) => 8 + (height - 32) * (1 - (warp(value) - warp(yLow)) / (warp(yHigh) - warp(yLow)));
  const units = yFormat === format.bytes ? [2 ** 40, 2 ** 30, 2 ** 20, 1024] : yFormat === format.duration ? [86400, 3600, 60] : [];
  const decades = log ? logTicks(yLow, yHigh, yFormat) : [];
  const yTicks = decades.length > 1 ? decades : roundTicks(yLow, yHigh, units.find((unit) => yHigh >= unit));

  function describe(x) {
    const readings = series.filter((one) => one.name).map((one) => {
      const index = one.x.reduce((best, at, next) => (Math.abs(at - x) < Math.abs(one.x[best] - x) ? next : best), 0);
      const near = x != null && Math.abs(one.x[index] - x) < (xHigh - xLow) / 8;
      const value = near && (one.y ? yFormat(one.y[index]) : `${yFormat(one.low[index])} to ${yFormat(one.high[index])}`);
      const swatch = el("i", { style: `background:${one.color};opacity:${one.low ? 0.3 : 1}` });
      return el("span", {}, swatch, one.name, value && ` ${value}`);
    });
    caption.replaceChildren(...readings, x == null ? "" : (xFormat ?? format.time)(x));
  }

  function draw(width) {
    const [left, right] = [58, width - 16];
    const toX = (value) => left + ((right - left) * (value - xLow)) / (xHigh - xLow);
    const rule = (x1, x2, y1, y2, stroke) => svg("line", { x1, x2, y1, y2, stroke });
    const ticks = xFormat
      ? (xTicks ?? roundTicks(xLow, xHigh)).map((value) => [value, xFormat(value)])
      : timeTicks(xLow, xHigh, Math.max(width / 80, 2));
    canvas.replaceChildren();
    fill(canvas, {}, [
      yTicks.map((value) => [
        rule(left, right, toY(value), toY(value), "var(--rule)"),
        svg("text", { x: left - 6, y: toY(value) + 4, "text-anchor": "end" }, yFormat(value)),
      ]),
      ticks.map(([value, text]) => svg("text", { x: toX(value), y: height - 6, "text-anchor": "middle" }, text)),
      marker != null && rule(toX(marker), toX(marker), 8, height - 24, "var(--grey)"),
      series.map((one) => drawSeries(one, toX, toY)),
    ]);
    canvas.onpointermove = (event) => describe(xLow + ((event.offsetX - left) * (xHigh - xLow)) / (right - left));
  }

  canvas.onpointerleave = () => describe(null);
  describe(null);
  const figure = el("figure", { class: "chart" }, canvas, caption);
  new ResizeObserver(([entry], observer) => (figure.isConnected ? draw(entry.contentRect.width) : observer.disconnect())).observe(figure);
  return figure;
}
