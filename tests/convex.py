"""The same estimates as convex programmes for cvxpy, and simulated data to try them on."""

import cvxpy as cp
import numpy as np

import symrob as sr

WIDTHS = {"huber": 1.345}
RESIDUAL_LOSSES = {
    "squared": cp.square,
    "absolute": lambda z: z,
    "huber": lambda z: cp.huber(z, WIDTHS["huber"]) / 2,
}


def simulated(seed, rows, covariates, logistic=False, width=0.3):
    """(y, X) as Intervals, from a model with the slopes 1, -1/2, 1/3, ..."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(covariates, rows))
    predictor = 0.3 + (-1.0) ** np.arange(covariates) / np.arange(1, covariates + 1) @ x

    def blurred(values):
        return sr.Intervals(values - width * rng.random(rows), values + width * rng.random(rows))

    labels = rng.random(rows) < 1 / (1 + np.exp(-predictor))
    y = sr.Intervals(labels) if logistic else blurred(predictor + rng.normal(size=rows))
    return y, {f"x{k}": blurred(column) for k, column in enumerate(x)}


def centres_and_radii(columns):
    lower, upper = np.array([x.lower for x in columns]).T, np.array([x.upper for x in columns]).T
    return (lower + upper) / 2, (upper - lower) / 2


def regression(y, X, loss, signs=None):
    """(risk, parameters) under minimax, or under minimin for slopes of the given signs."""
    centre, radius = centres_and_radii(X.values())
    intercept, slopes = cp.Variable(), cp.Variable(len(X))
    predictor = intercept + centre @ slopes
    spread = radius @ cp.abs(slopes) if signs is None else -radius @ cp.multiply(signs, slopes)
    if loss == "logistic":
        known = y.lower == y.upper
        losses = cp.logistic(
            cp.multiply(known * (1 - 2 * y.lower), predictor)
            + (0 if known.all() else cp.multiply(~known, cp.abs(predictor)))
            + spread
        )
    else:
        half = (y.upper - y.lower) / 2 * (1 if signs is None else -1)
        losses = RESIDUAL_LOSSES[loss](
            cp.pos(cp.abs((y.lower + y.upper) / 2 - predictor) + half + spread)
        )
    programme = cp.Problem(
        cp.Minimize(cp.sum(losses) / len(y)),
        [] if signs is None else [cp.multiply(signs, slopes) >= 0],
    )
    return programme.solve(), np.r_[intercept.value, slopes.value]


def support_vectors(y, gram, rule, loss, C, epsilon):
    """The fitted values, with the Gram matrix factored so that the penalty is a sum of squares."""
    values, vectors = np.linalg.eigh(gram)
    features = (vectors * np.sqrt(np.maximum(values, 0)))[:, values > 1e-10 * values[-1]]
    coefficients, intercept = cp.Variable(features.shape[1]), cp.Variable()
    fitted = features @ coefficients + intercept
    near, far = (y.lower, y.upper)[:: 1 if rule == "minimin" else -1]
    gap = cp.pos(
        cp.maximum(near - fitted, fitted - far) - epsilon * (loss == "epsilon_insensitive")
    )
    total = cp.sum_squares(gap) if loss == "squared" else cp.sum(gap)
    cp.Problem(cp.Minimize(C * total + cp.sum_squares(coefficients) / 2)).solve(solver="CLARABEL")
    return fitted.value
