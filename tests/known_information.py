"""Simulated draws whose partial value of information is known. "stop" is always worth 0."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import integrate, signal, special, stats

import symrob as sr


class Case(NamedTuple):
    """`simulate(rng, count)` gives the inputs and then the gain of "go"."""

    simulate: Callable
    truth: float = 0.0

    def problem(self, count, seed):
        *inputs, gain = self.simulate(np.random.default_rng(seed), count)
        names = ("x", "y")[: len(inputs)]
        draws = dict(zip(names, inputs, strict=True)) | {"gain": gain}
        return sr.Problem.from_draws(draws, {"go": "gain", "stop": 0}), names

    def value(self, count, seed):
        problem, names = self.problem(count, seed)
        return problem.value_of_information(names)


def chain(rng, count, correlation):
    """A stationary normal chain."""
    start = [correlation * rng.normal()]
    scale = np.sqrt(1 - correlation**2)
    return signal.lfilter([scale], [1, -correlation], rng.normal(size=count), zi=start)[0]


def of_one(law, effect, correlation=0.0):
    """The gain is the effect of an input with this law, plus a standard normal noise."""

    def simulate(rng, count):
        x = law.ppf(special.ndtr(chain(rng, count, correlation)))
        return x, effect(x) + chain(rng, count, correlation)

    gains = effect(law.ppf((np.arange(400_000) + 0.5) / 400_000))
    # The lesser part is the bounded one in each case here, so the midpoint rule serves.
    return Case(simulate, min(np.maximum(gains, 0).mean(), np.maximum(-gains, 0).mean()))


def of_two(effect, truth):
    def simulate(rng, count):
        x, y, noise = rng.normal(size=(3, count))
        return x, y, effect(x, y) + noise

    return Case(simulate, truth)


def resampled(rng, count):
    return rng.normal(size=(2, count // 5))[:, rng.integers(count // 5, size=count)]


normal = stats.norm()
# The product of two standard normals has the density K0(|t|) / π.
PRODUCT = integrate.quad(lambda t: (t - 0.3) * special.k0(t) / np.pi, 0.3, np.inf)[0]
CASES = {
    "linear": of_one(normal, lambda x: x + 0.5),
    "weak": of_one(normal, lambda x: 0.05 * x + 0.02),
    "curved": of_one(normal, lambda x: x**2 - 0.6),
    "wavy": of_one(stats.uniform(), lambda x: np.sin(12 * x) + 0.3),
    "stepped": of_one(normal, lambda x: np.where(x > 0.73, -1.0, 0.8)),
    "discrete": of_one(stats.randint(0, 5), lambda x: np.cos(2 * x) + 0.2),
    "skewed": of_one(stats.lognorm(1.5), lambda x: x - 1),
    "heavy-tailed": of_one(stats.cauchy(), lambda x: np.tanh(x) + 0.3),
    "curved, in a chain": of_one(normal, lambda x: x**2 - 0.6, correlation=0.8),
    "pair, product": of_two(lambda x, y: x * y + 0.3, PRODUCT),
    "pair, corner": of_two(lambda x, y: 1 - 3 * (x > 0.5) * (y > 0), normal.sf(0.5)),
}
# The two alternatives nearly tie, so any false effect would show.
IRRELEVANT = {
    "independent": Case(lambda rng, n: rng.normal(size=(2, n))),
    "discrete": Case(lambda rng, n: (rng.poisson(2, n), rng.exponential(1, n) - 1)),
    "heavy-tailed gain": Case(lambda rng, n: (rng.normal(size=n), rng.standard_t(2.5, n))),
    "sets only the spread": Case(lambda rng, n: (x := rng.lognormal(size=n), x * chain(rng, n, 0))),
    "chains": Case(lambda rng, n: (chain(rng, n, 0.9), chain(rng, n, 0.9))),
    "resampled": Case(resampled),
    "pair": Case(lambda rng, n: rng.normal(size=(3, n))),
}
