// The forecasting methods in plain words, for the node's page and the backtest's report.

const METHODS = {
  auto: "Loadvane's default, which learns from each host",
  last: "assumes that nothing changes",
  mean: "the mean of the latest samples",
  weighted_mean: "the mean of the latest samples, in which newer ones count more",
  adaptive_mean: "a mean that chooses how many samples it takes",
  adaptive_weighted_mean: "a weighted mean that chooses how many samples it takes",
  predict_linear: "Prometheus's straight line",
  double_exponential_smoothing: "Prometheus's smoothed level and trend",
};
const methodTerm = (name) => term(name, METHODS[name] ?? "a Box-Jenkins model of the latest samples");
