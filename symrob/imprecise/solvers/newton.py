"""Newton's method for a mean of convex losses of linear functions, with signs on the slopes.

Kinks are rounded off over a width, the smoothing, which shrinks from one solve to the next. The
signs are kept by projection, as in Bertsekas (1982).
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from symrob.inputs.columns import Floats
from symrob.inputs.rows import Mask

# A function's values, and its first two derivatives.
Derivatives = tuple[Floats, Floats, Floats]

# As shares of the data's scale. Each is about a tenth of the last, so its minimum is close by.
_SMOOTHINGS = np.geomspace(0.3, 1e-11, 11)
# A solve that has a minimum needs far fewer, so this stops only those that run off.
_MAX_STEPS = 70
# So many rows stay in the processor's cache.
_CHUNK = 1 << 15
# Armijo's usual constant: a step must achieve this share of the gain that its slope promises.
_SUFFICIENT_GAIN = 1e-4
# A row this close to a kink, as a share of the data's scale, is on it.
_ON_KINK = 1e-7


class LossShape(ABC):
    """A convex function that never falls. It is 0 below the range `curved` and straight above."""

    curved: tuple[float, float]

    @abstractmethod
    def arm(self, z: Floats, smoothing: float) -> Derivatives:
        """The function at z, with any kink rounded off over about this width."""

    @property
    def has_kink(self) -> bool:
        return self.curved[0] == self.curved[1]


def hinge(z: Floats, smoothing: float) -> Derivatives:
    """max(z, 0), rounded off by a hyperbola."""
    if not smoothing:
        return np.maximum(z, 0), (z > 0).astype(float), np.zeros_like(z)
    square = z * z + smoothing * smoothing
    root = np.sqrt(square)
    return (z + root) / 2, (1 + z / root) / 2, smoothing * smoothing / 2 / (square * root)


class Block(NamedTuple):
    """Rows whose loss is arm(z), with z = β·matrix + offset, or the larger of that and a rival."""

    shares: Floats
    matrix: Floats  # one row for each parameter
    offset: Floats
    rival: tuple[Floats, Floats] | None = None

    def against(self, rival: Block) -> Block:
        return self._replace(rival=(rival.matrix, rival.offset))

    def times(self, weights: Floats) -> Block:
        return self._replace(shares=self.shares * weights)

    def rows(self, chosen: slice | Mask) -> Block:
        rival = self.rival and (self.rival[0][:, chosen], self.rival[1][chosen])
        return Block(self.shares[chosen], self.matrix[:, chosen], self.offset[chosen], rival)

    def is_finite(self) -> Mask:
        finite = np.isfinite(self.matrix.sum(axis=0) + self.offset)
        return finite & Block(self.shares, *self.rival).is_finite() if self.rival else finite


class Programme:
    """Minimise over β with `signs` * β >= 0. A sign of 0 leaves that parameter free.

    The penalty Σ `ridge` * β² / 2 is added to the blocks' losses. `scale` is a typical size of z.
    """

    def __init__(
        self, shape: LossShape, blocks: list[Block], signs: Floats, scale: float, ridge: Floats
    ) -> None:
        self._shape, self._signs, self._scale, self._ridge = shape, signs, scale, ridge
        self._blocks = [block for block in blocks if len(block.shares)]
        starts = ((block, k) for block in blocks for k in range(0, len(block.shares), _CHUNK))
        self._chunks = [block.rows(slice(k, k + _CHUNK)) for block, k in starts]
        self._count = sum(len(block.shares) for block in self._blocks) or 1
        # A shape that only tends to 0 may have its infimum at infinity.
        self._has_minimum = shape.curved[0] > -np.inf
        is_smooth = shape.curved[1] == np.inf and not any(block.rival for block in self._blocks)
        self._smoothings = np.zeros(1) if is_smooth else scale * _SMOOTHINGS

    def value(self, beta: Floats) -> float:
        return self._evaluate(beta, 0.0)[0]

    def _evaluate(self, beta: Floats, smoothing: float) -> tuple[float, Floats, Floats]:
        """The value, the gradient and the Hessian."""
        gradient, hessian = self._ridge * beta, np.diag(self._ridge)
        value = gradient @ beta / 2
        for shares, rows, offset, rival in self._chunks:
            z = beta @ rows + offset
            if rival:
                gap = rival[0] - rows
                lead, share, bend = hinge(beta @ gap + (rival[1] - offset), smoothing)
                rows, z = rows + gap * share, z + lead
            losses, slopes, curvatures = self._shape.arm(z, smoothing)
            value += losses @ shares
            gradient += rows @ (slopes * shares)
            hessian += (rows * (curvatures * shares)) @ rows.T
            if rival:
                hessian += (gap * (slopes * bend * shares)) @ gap.T
        return float(value), gradient, hessian

    def solve(self, start: Floats, fixed: Mask) -> tuple[Floats, bool]:
        """The minimum with the `fixed` parameters held, and whether it is finite."""
        beta, widths = self._projected(start), self._smoothings
        path: list[Floats] = []
        for k, width in enumerate(widths):
            starts = [beta]
            if k > 1 and np.abs(beta - path[-2]).max() > 0.05 * widths[k - 1]:
                # Near its end the path of minima is straight.
                starts.append(self._projected(beta + (beta - path[-2]) * width / widths[k - 1]))
            beta, settled = self._descend(starts, fixed, width)
            path.append(beta)
        return beta, settled or self._has_minimum

    def _projected(self, beta: Floats) -> Floats:
        return np.where(self._signs * beta < 0, 0, beta)

    def _descend(self, starts: list[Floats], fixed: Mask, width: float) -> tuple[Floats, bool]:
        """From the best of the starts. Steps are checked unless they are well within the width."""
        evaluated = [(start, *self._evaluate(start, width)) for start in starts]
        beta, value, gradient, hessian = min(evaluated, key=lambda found: found[1])
        for _ in range(_MAX_STEPS):
            step = self._step(beta, gradient, hessian, fixed)
            gain, length = -gradient @ step, np.abs(step).max(initial=0)
            # On separated data the gain dies away while the steps stay long.
            short = length < 1e-6 * (self._scale + np.abs(beta).max())
            if gain <= 1e-13 * value and short and not self._has_minimum:
                return self._projected(beta + step), True
            # Short of the last width, it is enough that each row is close to its place.
            slope = np.sqrt(value / self._scale if self._shape.has_kink else value)
            close = width > self._smoothings[-1] and gain < 1e-2 * width * slope / self._count
            done = close or (gain <= 1e-14 * value and self._has_minimum)
            if done and length < 0.05 * width:
                return self._projected(beta + step), True
            # Shorter steps than these would gain less than the sum's rounding error.
            halvings = np.clip(np.log2(1 + abs(gain) / (1e-14 * value + 1e-300)), 0, 50)
            for share in 0.5 ** np.arange(1 if done else 1 + int(halvings)):
                found = self._evaluate(trial := self._projected(beta + share * step), width)
                promised = min(float(gradient @ (trial - beta)), 0)
                if found[0] <= value + _SUFFICIENT_GAIN * promised + 4e-16 * value:
                    break
            else:
                return beta, bool(short or done)
            beta, (value, gradient, hessian) = trial, found
            if done:
                return beta, True
        return beta, False

    def _step(self, beta: Floats, gradient: Floats, hessian: Floats, fixed: Mask) -> Floats:
        """Newton's step in the parameters that are neither fixed nor stopped by their signs."""
        at_zero = (self._signs != 0) & (beta == 0)
        free = ~fixed & ~(at_zero & (self._signs * gradient >= 0))
        while True:
            step, part = np.zeros(len(beta)), hessian[np.ix_(free, free)]
            size = np.sqrt(np.diag(part)) + 1e-150
            balanced = part / np.outer(size, size) + 1e-14 * np.eye(len(size))
            step[free] = -np.linalg.solve(balanced, gradient[free] / size) / size
            if not (blocked := at_zero & (self._signs * step < 0)).any():
                longest = 1e3 * (self._scale + np.abs(beta).max())
                return step / max(1, np.abs(step).max(initial=0) / longest)
            free &= ~blocked

    def face(self, beta: Floats) -> tuple[Floats, Floats, Floats]:
        """All minima, as β + δ with equal·δ = 0 and within·δ <= room. β is inside their set."""
        near, equal, within, room = _ON_KINK * self._scale, [], [], []
        flat, straight = self._shape.curved
        # A row on a kink must stay there. One at the end of a curve may move away from it.
        margin = near if self._shape.has_kink else -near
        for _, rows, offset, rival in self._blocks:
            z = beta @ rows + offset
            if rival:
                lead, gap = beta @ rival[0] + rival[1] - z, rival[0] - rows
                tied = np.abs(lead) < near
                equal.append(gap[:, tied])
                within.append((-np.sign(lead) * gap)[:, ~tied])
                room.append(np.abs(lead)[~tied])
                rows, z = rows + gap * (lead > 0), z + np.maximum(lead, 0)
            below, above = z < flat - margin, z > straight + margin
            equal.append(rows[:, ~below & ~above])
            within += [rows[:, below], -rows[:, above]]
            room += [np.maximum(flat - z[below], 0), np.maximum(z[above] - straight, 0)]
        # Along the linear parts the total must not rise, and slopes must keep their signs.
        gradient = self._evaluate(beta, self._smoothings[-1])[1]
        typical_slope = 1 if self._shape.has_kink else min(self._scale, straight)
        pinned = (beta == 0) & (self._signs * gradient > 1e-5 * typical_slope)
        equal.append(np.eye(len(beta))[:, pinned])
        within.append(-np.diag(self._signs))
        return np.hstack(equal).T, np.hstack(within).T, np.concatenate([*room, self._signs * beta])
