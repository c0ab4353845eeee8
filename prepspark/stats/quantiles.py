"""Exact quantiles. A sketch brackets each one, and further passes look only inside the brackets."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.errors import INPUT_CHANGED, PrepError
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Expr
from prepspark.stats.base import ONE_GROUP, Ask, Budget, Groupable, Groups, PerGroup, Statistic
from prepspark.stats.sketch import Sketch

_EXACT_UP_TO = 50_000
_SKETCH_POINTS = 8_192


@dataclass(frozen=True)
class QuantileValues(PerGroup):
    """For each group and level, the two values that the quantile lies between."""

    count: np.ndarray
    infinite: np.ndarray
    fraction: np.ndarray  # [group, level]: how far from the first value to the second
    ranks: np.ndarray  # [group, level, 2]
    low: np.ndarray  # bounds on the values at those ranks; equal once they are known
    high: np.ndarray

    @property
    def quantiles(self) -> np.ndarray:
        """[group, level], rounded as NumPy rounds them."""
        first, second, share = self.high[..., 0], self.high[..., 1], self.fraction
        with np.errstate(invalid="ignore"):
            gap = second - first
            return np.where(share < 0.5, first + gap * share, second - gap * (1 - share))


@dataclass(frozen=True)
class Quantiles(Groupable[Sketch, QuantileValues]):
    """Exact quantiles of the values that are not missing.

    Its value has `quantiles`, with a row for each group of rows and a column for each level.
    For a whole column, take `quantiles[0]`.

    Parameters
    ----------
    column : Expr
        What to measure, such as `field.expr`.
    levels : list of float
        From 0 to 1.
    method : {"linear", "averaged_inverted_cdf"}, default "linear"
        As in `numpy.quantile`.
    relative_error : float, optional
        Accept an answer that is off by this share of the rows, which can save a pass.
    most_passes : int, default 100
        After so many, the best answer so far must do.

    Examples
    --------
    >>> from prepspark.extend import Quantiles, Step
    >>> class Show(Step):
    ...     def learn(self, fields, table, ask):
    ...         [value] = ask([Quantiles(fields[0].expr, [0.25, 0.5])])
    ...         print(value.quantiles[0])
    ...         return super().learn([], table, ask)
    >>> model = Show().fit(pd.DataFrame({"x": [1, 2, 9]}))
    [1.5 2. ]
    """

    levels: Sequence[float]
    method: Literal["linear", "averaged_inverted_cdf"] = "linear"
    relative_error: float | None = None
    most_passes: int = 100
    label = "quantiles"
    reads_numbers = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "levels", tuple(map(float, self.levels)))
        if not all(0 <= level <= 1 for level in self.levels):
            raise PrepError(f"a quantile's level is from 0 to 1, unlike one of {self.levels}.")

    def summarise(self, chunk: Chunk, groups: Groups, budget: Budget) -> Sketch:
        values, groups = groups.present(chunk, self.column)
        if groups.ids is None:
            return Sketch.sampled(values, *self._limits(budget))
        return Sketch.of(values, None, groups).thinned(*self._limits(budget))

    def pool(self, state: Sketch, groups: Groups, budget: Budget) -> Sketch:
        return state.pooled(groups).thinned(*self._limits(budget))

    def _limits(self, budget: Budget) -> tuple[int, int]:
        """How many points an exact sketch may have, and how many a thinned one keeps."""
        # Each level of merging adds at most 1/points of error, and 12 levels cover any table.
        needed = int(12 / self.relative_error) if self.relative_error else 0
        needed = min(needed, 4 * budget.points)
        room = max(min(budget.points, _EXACT_UP_TO), needed)
        return room, max(_SKETCH_POINTS, needed)

    def size(self, state: Sketch) -> int:
        return len(state.values) + 1

    def finish(self, state: Sketch, budget: Budget | None = None) -> QuantileValues:
        count = state.counts()
        rows, levels = np.maximum(count, 1)[:, None], np.array(self.levels)
        index = (rows - 1) * levels if self.method == "linear" else rows * levels - 1
        fraction = index - np.floor(index)
        if self.method != "linear":
            fraction = np.where(fraction == 0, 0.5, 1.0)
        below = np.floor(index).astype(np.int64) + 1
        ranks = np.stack([below, below + 1], axis=-1).clip(1, rows[..., None])

        ends = np.concatenate([np.ones_like(rows), rows], axis=1)
        extremes = state.bracket(ends)[1]
        infinite = (count > 0) & np.isinf(extremes).any(axis=1)
        low, high = (at.reshape(ranks.shape) for at in state.bracket(ranks.reshape(len(count), -1)))
        good_enough = infinite | (state.error <= (self.relative_error or 0) * count)
        settled = good_enough[:, None, None] | (ranks == rows[..., None])
        # Adding 0 turns -0.0 into 0.0, which sort as equals.
        low, high = np.where(settled, high, low) + 0.0, high + 0.0
        return QuantileValues(count, infinite, fraction, ranks, low, high)

    def conclude_groups(
        self, value: QuantileValues, ask: Ask, key: Expr | None, keys: pa.Array
    ) -> QuantileValues:
        for _ in range(self.most_passes - 1):
            if not len(open_groups := np.flatnonzero((value.low < value.high).any(axis=(1, 2)))):
                break
            position = None if key is None else Position(key, keys.take(open_groups))
            [narrowed] = ask([Narrowing.of(self.column, position, value.take(open_groups))])
            low, high = value.low.copy(), value.high.copy()
            low[open_groups], high[open_groups] = narrowed
            value = replace(value, low=low, high=high)
        return value


@dataclass(frozen=True)
class Narrowing(Statistic[Sketch, tuple[np.ndarray, np.ndarray]]):
    """Sketches what lies inside each bracket, and only counts what lies outside it."""

    column: Expr
    position: Expr | None  # of a row's group among those whose brackets are still open
    signature: bytes
    known: QuantileValues = field(compare=False)
    label = "exact quantiles"

    @classmethod
    def of(cls, column: Expr, position: Expr | None, known: QuantileValues) -> Narrowing:
        parts = (known.ranks, known.low, known.high)
        signature = hashlib.blake2b(b"".join(part.tobytes() for part in parts)).digest()
        return cls(column, position, signature, known)

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return (self.column,) if self.position is None else (self.column, self.position)

    def partial(self, chunk: Chunk, budget: Budget) -> Sketch:
        size, levels = self.known.fraction.shape
        groups = ONE_GROUP
        if self.position is not None:
            groups = Groups(chunk.array(self.position).fill_null(-1).to_numpy(), size)
        values, groups = groups.present(chunk, self.column)
        if groups.ids is not None:
            values, groups = values[groups.ids >= 0], Groups(groups.ids[groups.ids >= 0], size)

        points = []  # values, weights and cells, where a cell is one level of one group
        for level in range(levels):
            low, high = self.known.low[:, level, 0], self.known.high[:, level, 1]
            below, above = values < groups.spread(low), values > groups.spread(high)
            inside = np.flatnonzero(~(below | above))
            cells = np.arange(size) * levels + level
            owners = np.zeros(len(inside), np.intp) if groups.ids is None else groups.ids[inside]
            nothing, infinity = np.zeros(size, np.int64), np.full(size, np.inf)
            points += [
                (values[inside], np.ones(len(inside), np.int64), cells[owners]),
                (-infinity, groups.tally(below), cells),
                (low, nothing, cells),
                (high, nothing, cells),
                (infinity, groups.tally(above), cells),
            ]
        values, weights, cells = map(np.concatenate, zip(*points, strict=True))
        sketch = Sketch.of(values, weights, Groups(cells, size * levels))
        return sketch.thinned(budget.points, _SKETCH_POINTS)

    def merge(self, states: Sequence[Sketch], budget: Budget) -> Sketch:
        cells = self.known.fraction.size
        groups = Groups(np.tile(np.arange(cells), len(states)), cells)
        return Sketch.concat(states).pooled(groups).thinned(budget.points, _SKETCH_POINTS)

    def size(self, state: Sketch) -> int:
        return len(state.values)

    def finish(self, state: Sketch, budget: Budget) -> tuple[np.ndarray, np.ndarray] | None:
        """The narrower brackets, or None if the rows are not those of the earlier pass."""
        known = self.known
        if (state.counts().reshape(known.fraction.shape) != known.count[:, None]).any():
            return None
        low, high = (
            at.reshape(known.low.shape) for at in state.bracket(known.ranks.reshape(-1, 2))
        )
        low, high = np.maximum(low, known.low) + 0.0, np.minimum(high, known.high) + 0.0
        stuck = np.array_equal(low, known.low) and np.array_equal(high, known.high)
        return None if stuck or (low > high).any() else (low, high)

    def conclude(
        self, value: tuple[np.ndarray, np.ndarray] | None, ask: Ask
    ) -> tuple[np.ndarray, np.ndarray]:
        if value is None:
            raise PrepError(INPUT_CHANGED)
        return value
