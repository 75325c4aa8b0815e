// A trace has no units. Those of the exporter's own signals are known, unless the values say otherwise.
function signalFormat(name, values) {
  const [, most] = extent(values);
  return name === "free_mem" && most > 1e6 ? format.bytes : name === "cpu_idle" && most <= 1 ? format.share : format.number;
}
