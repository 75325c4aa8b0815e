const { fit, series, comparison } = DATA;
const studies = Object.entries(fit.studies);
const ACF = () => term("ACF", "autocorrelation: how much a value resembles the one so many samples earlier");

// One bar a lag, over the band within which a correlation may be chance.
const correlogram = (name, correlations, limit) => chart({
  height: 170, xFormat: (lag) => `lag ${lag}`, yFormat: format.ratio,
  series: [
    { x: [1, correlations.length], low: [-limit, -limit], high: [limit, limit], color: "var(--grey)" },
    { name, color: COLORS[0], bars: true, x: correlations.map((_, index) => index + 1), y: correlations },
  ],
});

function headline() {
  const missing = studies.filter(([, study]) => !study.whiteness.white).map(([name]) => name), list = new Intl.ListFormat("en");
  const models = studies.map(([name, study]) => `${study.candidates[0].method} for ${name}`);
  return answer(missing.length ? "warning" : "neutral",
    models.length > 3 ? `Each of ${plural(models.length, "signal")} has a best model.` : `The best ${models.length > 1 ? "models are" : "model is"} ${list.format(models)}.`,
    missing.length > 0 && text(`A pattern is left in the errors of ${list.format(missing)}, so these models miss something there.`),
    text("The default method, auto, may still forecast better. Compare them first:"), snippet(comparison),
    text("To use these models, put this in the exporter's config file:"), snippet(fit.config));
}

function identification(name, study) {
  const times = ["the series", "its differences", "its second differences"];
  return card("1. What the series looks like",
    chart({ height: 170, yFormat: signalFormat(name, series[name].y), series: [{ name, ...series[name] }] }),
    note("The ", ACF(), " and the ", term("PACF", "partial autocorrelation: the same, less what the samples in between explain"),
      " suggest a model. A bar within the grey band may be chance."),
    study.acf_by_differences.map((acf, order) => correlogram(`ACF of ${times[order]}`, acf, study.significance)),
    correlogram(`PACF of ${times[study.differences]}`, study.pacf, study.significance));
}

function estimation({ candidates, samples }) {
  const [best] = candidates;
  const terms = (kind, meaning) => best[kind].length > 0 && note(term(`${kind.toUpperCase()} terms`, meaning), `: ${best[kind].map(format.ratio).join(", ")}`);
  return card("2. Which model fits best",
    el("div", { class: "figure" }, best.method),
    note(`By maximum likelihood, on ${plural(samples, "sample")}.`),
    terms("ar", "the weights of the latest values"), terms("ma", "the weights of the latest errors"),
    table([
      { title: "Model", value: "method" },
      { title: "AIC", value: "aic", format: (aic) => aic.toFixed(1), help: "Akaike's measure of misfit, which also counts each term. Lower is better, and a difference under 2 means little." },
      { title: "Above the best", value: ({ aic }) => aic - best.aic, format: (gap) => gap.toFixed(1) },
    ], candidates, { pageSize: 20 }));
}

function checks(name, { residuals, whiteness, significance, differences }) {
  const { periodogram, periodogram_limit: limit } = whiteness, p = whiteness.p_value;
  return card("3. What the model leaves",
    text(toned(whiteness.white ? "healthy" : "warning", whiteness.white ? "Its errors pass as " : "Its errors are not ", term("white noise", "chance alone, with no pattern left to forecast"), ".")),
    note(term("Box-Pierce", "a test of all the lags together; a p under 0.05 shows a pattern"),
      ` Q is ${format.number(whiteness.box_pierce)} on ${plural(whiteness.degrees_of_freedom, "degree")} of freedom: p ${p < 0.001 ? "is under 0.001" : `= ${format.number(p)}`}.`),
    chart({ height: 170, series: [{ name: "errors, in standard deviations", x: series[name].x.slice(differences), y: residuals }] }),
    correlogram("ACF of the errors", whiteness.acf, significance),
    note("A cycle in the errors would take this line out of the grey band."),
    chart({
      xFormat: format.ratio, yFormat: format.ratio,
      series: [
        { x: [0, 0.5], low: [-limit, 1 - limit], high: [limit, 1 + limit], color: "var(--grey)" },
        { name: "cumulative periodogram, by cycles a sample", color: COLORS[0], x: periodogram.map((_, index) => (index + 1) / periodogram.length / 2), y: periodogram },
      ],
    }));
}

page(() => {
  const [name, study] = studies.find(([other]) => other === chosen("signal")) ?? studies[0];
  return [
    headline(), studies.length > 1 && text(choice("The study of", "signal", studies.map(([other]) => other))),
    columns(identification(name, study), estimation(study), checks(name, study)),
  ];
});
