"""Newton's method for a mean of convex losses of linear functions, with signs on the slopes.

Kinks are rounded off over a width that shrinks to 1e-11 of the data's scale.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

Array = Any
# Rising and convex. From z and the width of kinks, it gives its value and two derivatives.
Shape = Callable[[Array, float], tuple[Array, Array, Array]]

_MAX_STEPS = 70
_CHUNK = 1 << 15


def _hinge(z: Array, width: float) -> tuple[Array, Array, Array]:
    if not width:
        return np.maximum(z, 0), (z > 0).astype(float), np.zeros_like(z)
    square = z * z + width * width
    root = np.sqrt(square)
    return (z + root) / 2, (1 + z / root) / 2, width * width / 2 / (square * root)


def _logistic(z: Array, _: float) -> tuple[Array, Array, Array]:
    small = np.exp(-np.abs(z))
    large = 1 / (1 + small)
    return (
        np.maximum(z, 0) + np.log1p(small),
        np.where(z > 0, large, small * large),
        small * large * large,
    )


def _squared(z: Array, _: float) -> tuple[Array, Array, Array]:
    excess = np.maximum(z, 0)
    return excess * excess, 2 * excess, 2.0 * (z > 0)


def _huber(corner: float, z: Array, width: float) -> tuple[Array, Array, Array]:
    inner = np.clip(z, 0, corner)
    return (
        inner * (np.maximum(z, 0) - inner / 2),
        inner,
        np.where(z > corner, 1e-3 * width / np.maximum(z, corner), z > 0),
    )


def _shape(loss: str, huber_width: float) -> Shape:
    if loss == "huber":
        return partial(_huber, huber_width)
    return {"squared": _squared, "absolute": _hinge, "logistic": _logistic}[loss]


@dataclass(frozen=True)
class Block:
    """Rows whose loss is shape(z), with z = β·first + offset, or the larger of that and a rival."""

    shares: Array
    first: Array  # one row for each parameter
    offset: Array
    rival: tuple[Array, Array] | None = None

    def against(self, rival: "Block") -> "Block":
        return replace(self, rival=(rival.first, rival.offset))

    def chunks(self) -> list["Block"]:
        cuts = [slice(k, k + _CHUNK) for k in range(0, len(self.shares), _CHUNK)]
        return [self.rows(cut) for cut in cuts]

    def rows(self, chosen: Any) -> "Block":
        rival = self.rival and (self.rival[0][:, chosen], self.rival[1][chosen])
        return replace(
            self,
            shares=self.shares[chosen],
            first=self.first[:, chosen],
            offset=self.offset[chosen],
            rival=rival,
        )


class Programme:
    """Minimise over β with `signs` * β >= 0. A sign of 0 leaves that parameter free.

    The penalty Σ `ridge` * β² / 2 is added to the blocks' losses.
    """

    def __init__(
        self,
        loss: str,
        blocks: list[Block],
        signs: Array,
        scale: float,
        huber_width: float = 0.0,
        ridge: Array = 0.0,
    ) -> None:
        self.loss, self.signs, self.scale = loss, signs, scale
        self._huber_width, self._shape = huber_width, _shape(loss, huber_width)
        self._ridge = np.zeros(len(signs)) + ridge
        self.blocks = [block for block in blocks if len(block.shares)]
        self._chunks = [chunk for block in self.blocks for chunk in block.chunks()]
        self._count = sum(len(block.shares) for block in self.blocks) or 1
        self.has_kinks = loss in ("absolute", "huber") or any(block.rival for block in self.blocks)

    def evaluate(self, beta: Array, width: float = 0.0) -> tuple[float, Array, Array]:
        """The value, the gradient and the Hessian."""
        gradient, hessian = self._ridge * beta, np.diag(self._ridge)
        value = gradient @ beta / 2
        for chunk in self._chunks:
            rows, z = chunk.first, beta @ chunk.first + chunk.offset
            if chunk.rival:
                gap = chunk.rival[0] - rows
                lead, share, bend = _hinge(beta @ gap + (chunk.rival[1] - chunk.offset), width)
                rows, z = rows + gap * share, z + lead
            losses, slopes, curves = self._shape(z, width)
            value += losses @ chunk.shares
            gradient += rows @ (slopes * chunk.shares)
            hessian += (rows * (curves * chunk.shares)) @ rows.T
            if chunk.rival:
                hessian += (gap * (slopes * bend * chunk.shares)) @ gap.T
        return value, gradient, hessian

    def solve(self, start: Array, fixed: Array) -> tuple[Array, bool]:
        """The minimum with the `fixed` parameters held, and whether it is finite."""
        beta = self._allowed(start)
        widths = self.scale * np.geomspace(0.3, 1e-11, 11) if self.has_kinks else [0.0]
        path: list[Array] = []
        for k, width in enumerate(widths):
            starts = [beta]
            if k > 1 and np.abs(beta - path[-2]).max() > 0.05 * widths[k - 1]:
                # Near its end the path of minima is straight.
                starts.append(self._allowed(beta + (beta - path[-2]) * width / widths[k - 1]))
            beta, settled = self._descend(starts, fixed, width, last=width == widths[-1])
            path.append(beta)
        return beta, settled or self.loss != "logistic"

    def _allowed(self, beta: Array) -> Array:
        return np.where(self.signs * beta < 0, 0, beta)

    def _descend(
        self, starts: list[Array], fixed: Array, width: float, last: bool
    ) -> tuple[Array, bool]:
        """From the best of the starts. Steps are checked unless they are well within the width."""
        beta, value, gradient, hessian = min(
            ((start, *self.evaluate(start, width)) for start in starts), key=lambda found: found[1]
        )
        for _ in range(_MAX_STEPS):
            step = self._step(beta, gradient, hessian, fixed)
            gain = -gradient @ step
            # On separated data the gain dies away while the steps stay long.
            short = np.abs(step).max(initial=0) < 1e-6 * (self.scale + np.abs(beta).max())
            if gain <= 1e-13 * value and self.loss == "logistic" and short:
                return self._allowed(beta + step), True
            # Short of the last width, it is enough that each row is close to its place.
            slope = np.sqrt(value / self.scale if self.loss == "absolute" else value)
            close = not last and gain < 1e-2 * width * slope / self._count
            done = close or (gain <= 1e-14 * value and self.loss != "logistic")
            if done and np.abs(step).max(initial=0) < 0.05 * width:
                return self._allowed(beta + step), True
            # Shorter steps than these would gain less than the sum's rounding error.
            halvings = (
                0 if done else np.clip(np.log2(1 + abs(gain) / (1e-14 * value + 1e-300)), 0, 50)
            )
            for share in 0.5 ** np.arange(1 + int(halvings)):
                found = self.evaluate(trial := self._allowed(beta + share * step), width)
                if found[0] <= value + 1e-4 * min(gradient @ (trial - beta), 0) + 4e-16 * value:
                    break
            else:
                return beta, short or done
            beta, (value, gradient, hessian) = trial, found
            if done:
                return beta, True
        return beta, False

    def _step(self, beta: Array, gradient: Array, hessian: Array, fixed: Array) -> Array:
        at_zero = (self.signs != 0) & (beta == 0)
        free = ~fixed & ~(at_zero & (self.signs * gradient >= 0))
        while True:
            step, part = np.zeros(len(beta)), hessian[np.ix_(free, free)]
            size = np.sqrt(np.diag(part)) + 1e-150
            step[free] = (
                -np.linalg.solve(
                    part / np.outer(size, size) + 1e-14 * np.eye(len(size)), gradient[free] / size
                )
                / size
            )
            if not (blocked := at_zero & (self.signs * step < 0)).any():
                return step / max(
                    1, np.abs(step).max(initial=0) / (1e3 * (self.scale + np.abs(beta).max()))
                )
            free &= ~blocked

    def face(self, beta: Array) -> tuple[Array, Array, Array]:
        """All minima, as β + δ with equal·δ = 0 and within·δ <= room. β is inside their set."""
        near, equal, within, room = 1e-7 * self.scale, [], [], []
        for block in self.blocks:
            rows, z = block.first, beta @ block.first + block.offset
            if block.rival:
                lead, gap = beta @ block.rival[0] + block.rival[1] - z, block.rival[0] - rows
                tied = np.abs(lead) < near
                equal.append(gap[:, tied])
                within.append((-np.sign(lead) * gap)[:, ~tied])
                room.append(np.abs(lead)[~tied])
                rows, z = rows + gap * (lead > 0), z + np.maximum(lead, 0)
            straight = {"absolute": 0, "huber": self._huber_width}.get(self.loss, np.inf)
            below = (z < (-near if self.loss == "absolute" else near)) & (self.loss != "logistic")
            above = z > straight + near * (1 if self.loss == "absolute" else -1)
            equal.append(rows[:, ~below & ~above])
            within += [rows[:, below], -rows[:, above]]
            room += [np.maximum(-z[below], 0), np.maximum(z[above] - straight, 0)]
        # Along the linear parts the total must not rise, and slopes must keep their signs.
        linear = self.evaluate(beta, 1e-11 * self.scale * self.has_kinks)[1]
        typical = {"squared": self.scale, "huber": min(self.scale, self._huber_width)}.get(
            self.loss, 1
        )
        pinned = (self.signs != 0) & (beta == 0) & (self.signs * linear > 1e-5 * typical)
        equal.append(np.eye(len(beta))[:, pinned])
        return (
            np.hstack(equal).T,
            np.hstack([*within, -np.diag(self.signs)]).T,
            np.concatenate([*room, self.signs * beta]),
        )
