const { fit, series } = DATA;
const signed = (value) => value.toFixed(2);

// One upright stroke a lag, over the band within which a correlation may be chance.
function correlogram(name, correlations, limit) {
  const lags = [0, correlations.length + 1];
  return chart({
    height: 170, xFormat: (lag) => `${Math.round(lag)}`, yFormat: format.ratio,
    series: [
      { x: lags, low: [-limit, -limit], high: [limit, limit], color: "var(--grey)" },
      {
        name, color: COLORS[0],
        x: correlations.flatMap((_, index) => [index + 1, index + 1.001, index + 1.002]),
        y: correlations.flatMap((value) => [value, 0, null]),
      },
    ],
  });
}

function identification(name, study) {
  const times = ["the series", "its differences", "its second differences"];
  return card(`${name}: identification`,
    chart({ height: 170, series: [{ name, ...series[name] }] }),
    study.acf_by_differences.map((acf, order) => correlogram(`ACF of ${times[order]}, by lag`, acf, study.significance)),
    correlogram(`PACF of ${times[study.differences]}, by lag`, study.pacf, study.significance));
}

function estimation(name, { candidates, samples }) {
  const [best] = candidates;
  const terms = (kind) => best[kind].length > 0 && note(`${kind.toUpperCase()} terms: ${best[kind].map(signed).join(", ")}`);
  return card(`${name}: estimation`,
    el("div", { class: "figure" }, best.method),
    note(`The lowest AIC, by maximum likelihood on ${samples.toLocaleString("en")} samples.`),
    terms("ar"), terms("ma"),
    table(["Model", "AIC", "Above the best"], candidates.map(({ method, aic }) => [method, aic.toFixed(1), (aic - best.aic).toFixed(1)])));
}

function checks(name, { residuals, whiteness, significance, differences }) {
  const { periodogram, periodogram_limit: limit } = whiteness;
  return card(`${name}: residuals`,
    el("p", { class: whiteness.white ? "good" : "bad" }, whiteness.white ? "They pass as white noise." : "They are not white: the model misses some structure."),
    note(`Box-Pierce Q is ${whiteness.box_pierce.toFixed(1)} on ${whiteness.degrees_of_freedom} degrees of freedom: p = ${whiteness.p_value.toPrecision(2)}.`),
    chart({ height: 170, series: [{ name: "residuals, in standard deviations", x: series[name].x.slice(differences), y: residuals }] }),
    correlogram("ACF of the residuals, by lag", whiteness.acf, significance),
    chart({
      xFormat: format.ratio, yFormat: format.ratio,
      series: [
        { x: [0, 0.5], low: [-limit, 1 - limit], high: [limit, 1 + limit], color: "var(--grey)" },
        { name: "cumulative periodogram, by frequency", color: COLORS[0], x: periodogram.map((_, index) => (index + 1) / periodogram.length / 2), y: periodogram },
      ],
    }));
}

show(
  card("Settings for the exporter", el("pre", { style: "margin:0 0 8px" }, fit.config), note("Below, grey bands show what white noise stays within, 95% of the time.")),
  Object.entries(fit.studies).map(([name, study]) => columns(identification(name, study), estimation(name, study), checks(name, study))),
);
