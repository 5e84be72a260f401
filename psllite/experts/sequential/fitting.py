"""Weighted ridge regression, and fitted models as JSON values."""

from dataclasses import fields
from typing import Any

import numpy as np

from psllite._util.arrays import Floats

_NEWTON_STEPS = 30


def logit(chances: Floats) -> Floats:
    clipped = np.clip(chances, 0.005, 0.995)
    return np.log(clipped / (1 - clipped))


def sigmoid(odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(odds / 2)


def effective(weights: Floats) -> Floats:
    """Importance weights, scaled so that they add up to the effective sample size."""
    return weights * (weights.sum() / max(weights @ weights, 1e-300))


def logistic(x: Floats, y: Floats, weights: Floats, ridge: Floats, prior: Floats) -> Floats:
    """Logistic regression on targets in [0, 1], pulled towards ``prior``, by damped Newton."""

    def loss(at: Floats) -> float:
        odds = x @ at
        return float(weights @ (np.logaddexp(0, odds) - y * odds) + ridge @ (at - prior) ** 2 / 2)

    found, least = prior, loss(prior)
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(x @ found)
        hessian = (x.T * (weights * chances * (1 - chances))) @ x + np.diag(ridge)
        step = np.linalg.solve(hessian, x.T @ (weights * (y - chances)) - ridge * (found - prior))
        while np.abs(step).max() > 1e-3 and (reached := loss(found + step)) > least:
            step /= 2
        if np.abs(step).max() <= 1e-3:
            break
        found, least = found + step, reached
    return found


def to_plain(model: Any) -> dict[str, Any]:
    values = {field.name: getattr(model, field.name) for field in fields(model)}
    return {name: one.tolist() if hasattr(one, "tolist") else one for name, one in values.items()}


def from_plain(saved: dict[str, Any]) -> dict[str, Any]:
    """The fields that `to_plain` gave, with lists as arrays again."""
    return {name: np.array(one) if isinstance(one, list) else one for name, one in saved.items()}
