"""A Gaussian process over the params, with a free level for each group of candidates that ran together.

The levels take out the luck of a round's seeds and the speed of a machine, so only differences within a group count.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import minimize

from pairsweep.stats.scores import Flags, Floats

# The variance of a group's level, where the values have variance 1. So large that it is in effect free.
_LEVEL = 100.0
_JITTER = 1e-6
# The mean and deviation of the normal prior on each logarithm.
_LENGTH_PRIOR = (-0.5, 0.8)
_SMOOTH_PRIOR = (0.0, 1.5)
_NOISE_PRIOR = (0.0, 0.5)
_ROUGH_PRIOR = (-8.0, 2.0)


@dataclass(frozen=True)
class Observations:
    """An entry for each candidate of each round."""

    shares: Floats
    values: Floats
    variances: Floats
    groups: NDArray[np.int64]


@dataclass(frozen=True)
class _Settings:
    # For each axis, the distance over which the score changes.
    lengths: Floats
    # The variances of what neighbouring points share, and of what is a point's own.
    smooth: float
    rough: float
    # A factor on the observations' variances.
    noise: float

    @staticmethod
    def of(logs: Floats) -> "_Settings":
        return _Settings(np.exp(logs[:-3]), *np.exp(logs[-3:]))

    def distances(self, squared_gaps: Floats) -> Floats:
        """With the factor of √5 that `_matern` expects."""
        return np.sqrt(np.tensordot(5 / self.lengths**2, squared_gaps, 1))


class Surrogate:
    def __init__(self, seen: Observations, ordered: Flags) -> None:
        self._shares = seen.shares
        self._ordered = ordered
        self._unit = float(seen.values.std()) or 1.0
        self._values = (seen.values - seen.values.mean()) / self._unit
        self._variances = seen.variances / self._unit**2
        self._levels = _LEVEL * (seen.groups[:, None] == seen.groups)
        self._squares = self._squared_gaps(seen.shares, seen.shares)
        # Points lie further apart in more dimensions.
        length = _LENGTH_PRIOR[0] + np.log(len(ordered)) / 4, _LENGTH_PRIOR[1]
        priors = [length] * len(ordered) + [_SMOOTH_PRIOR, _ROUGH_PRIOR, _NOISE_PRIOR]
        self._centres, self._widths = np.array(priors).T
        bounds = np.column_stack([self._centres - 4 * self._widths, self._centres + 4 * self._widths])
        options = {"maxiter": 25, "ftol": 1e-4}
        found = minimize(self._surprise, self._centres, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self._fitted = _Settings.of(found.x)
        self._factor = self._factorise(self._covariance(seen.shares, seen.shares), self._fitted)
        self._weights = cho_solve((self._factor, True), self._values)

    def mean(self, shares: Floats) -> Floats:
        """The expected values at these points, up to a constant."""
        return self._covariance(shares, self._shares) @ self._weights * self._unit

    def draws(self, shares: Floats, count: int, random: np.random.Generator) -> Floats:
        """Plausible departures from `mean` at these points, a row for each draw."""
        explained = solve_triangular(self._factor, self._covariance(self._shares, shares), lower=True)
        covariance = self._covariance(shares, shares) - explained.T @ explained
        factor = cholesky(covariance + _JITTER * np.eye(len(shares)), lower=True)
        return random.standard_normal((count, len(shares))) @ factor.T * self._unit

    def _squared_gaps(self, left: Floats, right: Floats) -> Floats:
        gaps = left.T[:, :, None] - right.T[:, None, :]
        gaps[~self._ordered] = gaps[~self._ordered] != 0
        return np.square(gaps, out=gaps)

    def _covariance(self, left: Floats, right: Floats) -> Floats:
        distances = self._fitted.distances(self._squared_gaps(left, right))
        return self._fitted.smooth * _matern(distances) + self._fitted.rough * (distances == 0)

    def _factorise(self, covariance: Floats, settings: _Settings) -> Floats:
        noise = np.diag(settings.noise * self._variances + _JITTER)
        return cholesky(covariance + self._levels + noise, lower=True, check_finite=False)

    def _surprise(self, logs: Floats) -> tuple[float, Floats]:
        """The negative log posterior of the settings with these logarithms, and its gradient."""
        settings = _Settings.of(logs)
        distances = settings.distances(self._squares)
        smooth = settings.smooth * _matern(distances)
        rough = settings.rough * (distances == 0)
        factor = self._factorise(smooth + rough, settings)
        inverse = cho_solve((factor, True), np.eye(len(factor)), check_finite=False)
        weights = inverse @ self._values
        slopes = (inverse - np.outer(weights, weights)) / 2
        stretch = slopes * (1 + distances) * np.exp(-distances) * (5 / 3 * settings.smooth)
        gradient = [
            *(np.tensordot(self._squares, stretch, 2) / settings.lengths**2),
            np.vdot(slopes, smooth),
            np.vdot(slopes, rough),
            settings.noise * slopes.diagonal() @ self._variances,
        ]
        departures = (logs - self._centres) / self._widths
        value = self._values @ weights / 2 + np.log(factor.diagonal()).sum() + departures @ departures / 2
        return float(value), np.array(gradient) + departures / self._widths


def _matern(distances: Floats) -> Floats:
    """The Matérn 5/2 correlation."""
    return (1 + distances + distances * distances / 3) * np.exp(-distances)
