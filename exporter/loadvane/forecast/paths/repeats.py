"""Candidates from the lags at which the series best repeats itself. They need no exact period."""

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.forecast.paths.arrays import THREE, Named, mean, otherwise, quantiles
from loadvane.forecast.paths.window import Window

_SAMPLES, _LAGS, _SMOOTHED = 2560, 6, 12
# At most one lag is taken between two of these, so that the lags are not all neighbours.
_EDGES = np.array(sorted({*np.geomspace(2, 256, 72).astype(int).tolist(), *range(256, 1536, 24)}))
_FADING = np.exp(-np.arange(_SAMPLES, dtype=np.float32) / 80).clip(1e-9)


class Repeats:
    """Lags are chosen twice: by all of the last samples, and by the latest ones, for a cycle that drifts."""

    def __init__(self, window: Window, furthest: Ints) -> None:
        """`furthest` holds the last step of each stretch of steps that shares its lags."""
        self._window, self._furthest = window, furthest
        means = window.moving_mean(_SMOOTHED)
        self._level = otherwise(means[:, :1], window.last)[..., None]
        self._detrended = window.values - means

        sharp = np.zeros((len(means), _SAMPLES), np.float32)
        sharp[:, : means.shape[1]] = otherwise(self._detrended[:, :_SAMPLES], 0)
        size = np.abs(sharp)
        sharp /= np.sqrt(size + 4 * mean(size)[:, None] + 1e-3)
        spectra = np.fft.rfft(np.stack([sharp, sharp * _FADING], axis=1), 4096)
        sums = np.fft.irfft(spectra[:, :1] * spectra.conj())[..., : _EDGES[-1]]
        likeness = (sums / (sums[..., :1] + 1e-3)).round(3)

        within = np.minimum(_EDGES[:-1, None] + np.arange(np.diff(_EDGES).max()), _EDGES[1:, None] - 1)
        lags = _EDGES[:-1] + likeness.take(within, axis=-1).argmax(axis=-1)
        heights = np.take_along_axis(likeness, lags, axis=-1)
        order = np.argsort(-heights, axis=-1, kind="stable")
        lags, heights = (np.take_along_axis(each, order, axis=-1)[:, :, None] for each in (lags, heights))
        # A lag shorter than the step ahead would point into the future.
        usable = lags >= np.minimum(furthest, _EDGES[-_LAGS - 1])[:, None]
        best = np.argsort(~usable, axis=-1, kind="stable")[..., :_LAGS]
        self._lags = np.take_along_axis(lags, best, axis=-1)  # [series, choice, stretch, lag]
        chosen = np.take_along_axis(heights, best, axis=-1)
        self.strength: Floats = 3 * np.hstack([chosen[..., 0], chosen[..., 3]])

    def candidates(self, ahead: Ints) -> Named:
        lags = self._lags.take(np.searchsorted(self._furthest, ahead), axis=2)
        back = lags - ahead[:, None]
        np.remainder(back, lags, out=back, where=back < 0)  # past the longest lags, they repeat
        sharp = otherwise(quantiles(self._window.at(back, self._detrended), THREE), 0)
        plain = quantiles(self._window.at(back[:, 0]), THREE)
        return {
            "repeats": otherwise(plain, self._level),
            "repeats, detrended": self._level + sharp[:, :, 0],
            "latest repeats, detrended": self._level + sharp[:, :, 1],
        }
