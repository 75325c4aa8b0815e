"""The Box-Jenkins study, on processes whose model is known."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.arima.model import ARIMA

from harness.browser import flaws, lead
from loadvane.backtest.box_jenkins import LAGS, study
from loadvane.cli.main import main
from loadvane.daemons.node.settings import read_settings

SHOCKS = np.random.default_rng(1).normal(size=600)


def ignore(_):
    pass


def candidate(found, method):
    return next(one for one in found.candidates if one.method == method)


def test_a_stationary_process_is_not_differenced():
    found = study(8e9 + 1e6 * lfilter([1], [1, -0.6], SHOCKS), ignore)
    assert found.whiteness.white
    assert candidate(found, "arima(1,0,0)").ar[0] == pytest.approx(0.6, abs=0.08)
    assert found.pacf[0] > found.significance > abs(found.pacf[1])
    terms = len(found.candidates[0].ar + found.candidates[0].ma)
    theirs = acorr_ljungbox(found.residuals, [LAGS], boxpierce=True, model_df=terms).iloc[0]
    assert (found.whiteness.box_pierce, found.whiteness.p_value) == pytest.approx((theirs.bp_stat, theirs.bp_pvalue))


def test_an_integrated_process_is_found_despite_gaps():
    series = lfilter([1, 0.7], [1, -1], SHOCKS)
    series[[50, *range(300, 330)]] = np.nan
    found = study(series, ignore)
    true = candidate(found, "arima(0,1,1)")
    assert true.ma[0] == pytest.approx(0.7, abs=0.08)
    assert true.aic == pytest.approx(ARIMA(np.diff(series), order=(0, 0, 1), trend="n").fit().aic, abs=0.01)
    assert found.candidates[0].aic == min(one.aic for one in found.candidates)
    assert found.candidates[-1].method == "arima(0,1,0)"


def test_a_cycle_beyond_the_models_shows_in_the_residuals():
    assert not study(lfilter([1, *[0] * 19, 0.8], [1], SHOCKS[:300]), ignore).whiteness.white


@pytest.fixture
def trace(tmp_path):
    rows = [f"{1_700_000_010 + 30 * row},{50 + value},7" for row, value in enumerate(SHOCKS[:200].cumsum())]
    (tmp_path / "host.csv").write_text("\n".join(["timestamp,CPU busy,flat", *rows]))
    return str(tmp_path / "host.csv")


def test_the_exporter_takes_the_printed_settings(trace, tmp_path):
    done = CliRunner().invoke(main, ["fit", trace])
    assert "no model for flat: it is constant" in done.stderr
    assert "Box-Pierce" in done.stdout
    (tmp_path / "node.yml").write_text(done.stdout.split("config file:")[1].split("To compare")[0])
    settings = read_settings(tmp_path / "node.yml")
    assert settings.interval == 30
    assert settings.shown == ["auto", "auto", done.stdout.split()[2].rstrip(",")]


def test_the_report_leads_with_the_model_and_advises_to_compare_it_with_auto(trace, tmp_path, page):
    done = CliRunner().invoke(main, ["fit", trace, "--html", str(tmp_path / "study.html")])
    page.goto((tmp_path / "study.html").as_uri())
    comparison, config = page.locator(".answer pre").all_inner_texts()
    assert done.stdout.endswith(f"{config}\nTo compare them with auto first: {comparison}\n")
    assert lead(page)[1].startswith(f"The best model is {done.stdout.split()[2].rstrip(',')} for ")
    assert (page.locator(".chart:has(path)").count(), flaws(page)) == (7, [])


@pytest.mark.parametrize(("signal", "cause"), [("flat", "no signal could be modelled"), ("x", "choose from CPU busy")])
def test_nothing_to_study(trace, signal, cause):
    done = CliRunner().invoke(main, ["fit", trace, "--signals", signal])
    assert (done.exit_code, cause in done.stderr) == (2, True)
