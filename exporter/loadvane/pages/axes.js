// Where the ticks of an axis go, and what they say.

const LEAST_SPAN = 0.02; // of the values' size, so that the noise of a flat line does not fill the chart
const SHORT_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200]; // seconds

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) if (isKnown(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low > high ? [0, 1] : [low, high];
}

function multiples(low, high, step, offset = 0) {
  const first = Math.ceil((low - offset) / step - 1e-9);
  const count = Math.floor((high - offset) / step + 1e-9) - first + 1;
  return Array.from({ length: Math.max(count, 0) }, (_, index) => (first + index) * step + offset);
}

// The smallest step of at least `rough` that is round in the unit of `write`, for values up to `size`.
function roundStep(rough, size, write) {
  if (write.steps?.includes(3600) && rough > 1 && rough <= SHORT_STEPS.at(-1)) return SHORT_STEPS.find((step) => step >= rough);
  const unit = write.steps?.findLast((step) => step <= (write.steps.includes(3600) ? 2 * rough : size)) ?? 1;
  const power = 10 ** Math.floor(Math.log10(rough / unit));
  return [1, 2, 5, 10].find((factor) => factor * power * unit >= rough) * power * unit;
}

// [value, text] for each tick, with as many digits as it takes to tell them apart.
function labelled(values, write) {
  const writeAll = (digits) => values.map((value) => write.withDigits?.(value, digits) ?? write(value));
  const texts = [3, 4, 5, 6].map(writeAll).find((all) => new Set(all).size === all.length) ?? writeAll(3);
  return values.map((value, index) => [value, texts[index]]).filter(([, words], index) => words !== texts[index - 1]);
}

function linearAxis(values, write, most) {
  let [low, high] = extent(values);
  const size = Math.max(-low, high) || 1, lacking = Math.max(LEAST_SPAN * size - (high - low), 0);
  [low, high] = low === 0 && high === 0 ? [0, 1] : [low - lacking / 2, high + lacking / 2];
  const step = roundStep((high - low) / most, size, write);
  // Rounded outwards only where that wastes little room.
  const outwards = (edge, round) => (Math.abs(round(edge / step) * step - edge) < 0.6 * step ? round(edge / step) * step : edge);
  [low, high] = [outwards(low, Math.floor), outwards(high, Math.ceil)];
  return { low, high, share: (value) => (value - low) / (high - low), ticks: labelled(multiples(low, high, step), write) };
}

function logAxis(values, write, most) {
  const [low, high] = extent(values.filter((value) => value > 0));
  const inBytes = (power) => 10 ** (power % 3) * 1024 ** Math.floor(power / 3);
  const round = write.steps?.includes(3600) ? [0.001, 0.01, 0.1, 1, 10, 60, 600, 3600, 21600, 86400, 864000, 8640000]
    : multiples(-12, 18, 1).map((power) => (write.steps?.includes(1024) && power > 0 ? inBytes(power) : 10 ** power));
  const within = round.filter((value) => low <= value && value <= high);
  if (within.length < 2 || low <= 0) return linearAxis(values, write, most);
  const ticks = within.filter((_, index) => index % Math.ceil(within.length / (most + 1)) === 0);
  return { low, high, share: (value) => Math.log(Math.max(value, low) / low) / Math.log(high / low), ticks: labelled(ticks, write) };
}

// In the reader's time zone. Days and months follow the calendar, since their lengths vary.
function timeTicks(low, high, most) {
  const rough = (high - low) / most, date = new Date(low * 1000), ticks = [];
  const step = SHORT_STEPS.find((size) => size >= rough);
  if (step) {
    const write = (value) => (format.second(value) === "00:00:00" ? format.day : step < 60 ? format.second : format.clock)(value);
    return multiples(low, high, step, date.getTimezoneOffset() * 60).map((value) => [value, write(value)]);
  }
  const days = [1, 2, 4, 7, 14].find((count) => count * 86400 >= rough);
  date.setHours(0, 0, 0, 0);
  if (!days) date.setDate(1);
  while (date / 1000 <= high) {
    if (date / 1000 >= low) ticks.push([date / 1000, (days ? format.day : format.month)(date / 1000)]);
    if (days) date.setDate(date.getDate() + days);
    else date.setMonth(date.getMonth() + Math.ceil(rough / (31 * 86400)));
  }
  return ticks;
}
