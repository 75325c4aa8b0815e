// How figures and times are written. Each writes a dash for a missing value.

const isKnown = (value) => typeof value === "number" && Number.isFinite(value);
const orDash = (write) => (value) => (isKnown(value) ? write(value) : "–");

// `write` takes the significant digits too, since an axis asks for more where its ticks would read alike.
// `steps` are the sizes in which the unit is round, and `suffix` follows every figure.
function unitFormat(write, steps = [1]) {
  const suffix = (text) => unitFormat((value, digits) => write(value, digits) + text, steps);
  return Object.assign(orDash((value) => write(value, 3)), { withDigits: write, steps, suffix });
}

const NUMBER_FORMATS = new Map(); // making one takes far longer than using it
function writeDigits(value, digits) {
  const whole = Math.abs(value) >= 10 ** (digits - 1), key = whole ? 0 : digits;
  if (!NUMBER_FORMATS.has(key)) {
    NUMBER_FORMATS.set(key, new Intl.NumberFormat("en", whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits }));
  }
  return NUMBER_FORMATS.get(key).format(value || 0);
}

function writeNumber(value, digits) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-5)) return (+value.toPrecision(digits)).toExponential();
  const [word, unit] = [[" trillion", 1e12], [" billion", 1e9], [" million", 1e6]].find(([, least]) => size >= least) ?? ["", 1];
  return writeDigits(value / unit, digits) + word;
}

function writeBytes(value, digits) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(value), 1)) / 10), 5);
  return `${writeNumber(value / 1024 ** power, digits)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

// Near 0 and 1 it never rounds to them: 0% means none, and 100% means all.
function writeShare(value, digits) {
  const percent = +(value * 100).toFixed(digits - (Math.abs(value) >= 0.1 && (value < 0.99 || value > 1) ? 3 : 2));
  if (percent === 0 && value > 1e-12) return `<${10 ** (2 - digits)}%`;
  return percent === 100 && value < 1 - 1e-12 ? `>${100 - 10 ** (2 - digits)}%` : `${writeDigits(percent, 15)}%`;
}

// Two units, as in "1 min 38 s", or all of them for more digits.
function writeDuration(value, digits) {
  if (value < 0) return `-${writeDuration(-value, digits)}`;
  if (value < 59.5) return `${writeNumber(value, value >= 1 ? digits - 1 : digits)} s`;
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const smallest = units[Math.min(units.findIndex(([, size]) => Math.round(value) >= size) + digits - 2, 3)][1];
  let rest = Math.round(value / smallest) * smallest;
  return units.flatMap(([name, size]) => {
    const whole = Math.floor(rest / size);
    rest -= whole * size;
    return whole ? `${writeDigits(whole, 1)} ${name}` : [];
  }).join(" ");
}

const plural = (count, word, many = `${word}s`) => `${format.count(count)} ${Math.round(count) === 1 ? word : many}`;

const dateFormat = (parts) => {
  const writer = new Intl.DateTimeFormat("en", { hourCycle: "h23", ...parts });
  return orDash((value) => writer.format(value * 1000));
};
const [CLOCK_PARTS, DAY_PARTS] = [{ hour: "2-digit", minute: "2-digit" }, { month: "short", day: "numeric" }];

const format = {
  number: unitFormat(writeNumber),
  count: orDash((value) => writeDigits(Math.round(value), 1)),
  ratio: unitFormat((value, digits) => (Math.abs(value) >= 1000 ? writeNumber(value, digits) : value.toFixed(digits - 1))),
  share: unitFormat(writeShare),
  percent: unitFormat((value, digits) => writeShare(value / 100, digits)),
  bytes: unitFormat(writeBytes, [0, 1, 2, 3, 4, 5].map((power) => 1024 ** power)),
  cores: unitFormat((value, digits) => writeNumber(value, digits).replace(/.+/, (text) => `${text} core${text === "1" ? "" : "s"}`)),
  duration: unitFormat(writeDuration, [1, 60, 3600, 86400]),
  roughly: orDash((value) => {
    const [unit, seconds] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => value >= 2 * size || value === size) ?? ["second", 1];
    return plural(Math.round(value / seconds), unit);
  }),
  time: dateFormat({ year: "numeric", ...DAY_PARTS, ...CLOCK_PARTS, second: "2-digit" }),
  moment: dateFormat({ weekday: "short", ...DAY_PARTS, ...CLOCK_PARTS }),
  date: dateFormat({ year: "numeric", ...DAY_PARTS }),
  day: dateFormat(DAY_PARTS),
  month: dateFormat({ year: "numeric", month: "short" }),
  clock: dateFormat(CLOCK_PARTS),
  second: dateFormat({ ...CLOCK_PARTS, second: "2-digit" }),
  // "33% (15 of 45)": a share with the counts that it rests on.
  outOf: (part, whole) => (whole ? `${format.share(part / whole)} (${format.count(part)} of ${format.count(whole)})` : "–"),
};

const UNIT_FORMATS = {
  seconds: format.duration, bytes: format.bytes, bytes_per_second: format.bytes.suffix("/s"),
  share: format.share, percent: format.percent, cores: format.cores,
};
const formatIn = (unit) => UNIT_FORMATS[unit] ?? format.number;
