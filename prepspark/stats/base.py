"""What every statistic does, and what those that can be learned for each group add to it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar, overload

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.expr import ops
from prepspark.expr.nodes import Expr

MOST_KEYS = 10_000_000

# What tasks hold and merge, and what a step gets in the end.
State = TypeVar("State")
Value = TypeVar("Value")


class Ask(Protocol):
    """Gives the values of statistics, in order. All that one call lacks shares a pass.

    Examples
    --------
    >>> from prepspark.extend import Learned, Moments, ops
    >>> def learn(self, fields, table, ask):
    ...     moments = ask([Moments(ops.number(field.expr)) for field in fields])
    ...     return Learned({f.name: {"mean": m.mean[0]} for f, m in zip(fields, moments)})
    """

    @overload
    def __call__(self, statistics: Sequence[Statistic[Any, Value]], /) -> list[Value]: ...

    @overload
    def __call__(self, statistics: Sequence[object], /) -> list[Any]: ...


class NotYet(BaseException):
    """Something that was asked for needs a pass. The planner makes it, and runs the asker again.

    It is no error, so like KeyboardInterrupt it passes through `except Exception`.
    """

    @staticmethod
    def for_each(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Map over all the items even if some must wait, so that they wait for the same pass."""
        results, waiting = [], False
        for item in items:
            try:
                results.append(function(item))
            except NotYet:
                waiting = True
        if waiting:
            raise NotYet
        return results

    @staticmethod
    def together(*works: Callable[[], Any]) -> list[Any]:
        return NotYet.for_each(lambda work: work(), works)


class Budget(NamedTuple):
    """One statistic's share of a pass: the values it may hold, and the shards it may make."""

    points: int
    shards: int


class Statistic(Generic[State, Value]):
    """Subclasses are frozen dataclasses, so that equal statistics are gathered once."""

    label: ClassVar[str]

    @property
    def inputs(self) -> tuple[Expr, ...]:
        raise NotImplementedError

    def partial(self, chunk: Chunk, budget: Budget) -> State:
        """The state of one chunk, which has at least one row."""
        raise NotImplementedError

    def merge(self, states: Sequence[State], budget: Budget) -> State:
        raise NotImplementedError

    def size(self, state: State) -> int:
        """How many values a state holds that grow with the data; 0 if its size is fixed."""
        return 0

    def split(self, state: State, budget: Budget) -> Iterator[tuple[int, State]]:
        """The state in numbered shards. Shards with one number meet on one executor."""
        yield 0, state

    def finish(self, state: State, budget: Budget) -> Any:
        """What the driver needs of a fully merged shard."""
        return state

    def combine(self, shards: Sequence[Any]) -> Any:
        """The value, from the finished shards."""
        return shards[0]

    def conclude(self, value: Any, ask: Ask) -> Value:
        """The final value, for which a statistic may ask for another pass."""
        return value


@dataclass(frozen=True)
class OfColumn(Statistic[State, Value]):
    """A statistic that reads one expression."""

    column: Expr

    reads_numbers: ClassVar[bool] = False

    def __post_init__(self) -> None:
        # A NaN that is left in a column would spoil the statistic without any error.
        column = ops.number(self.column) if self.reads_numbers else ops.clean(self.column)
        object.__setattr__(self, "column", column)

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return (self.column,)


@dataclass(frozen=True)
class RowCount(Statistic[int, int]):
    """The number of training rows that the earlier steps left.

    Examples
    --------
    >>> from prepspark.extend import RowCount, Step
    >>> class Show(Step):
    ...     def learn(self, fields, table, ask):
    ...         [value] = ask([RowCount()])
    ...         print(value)
    ...         return super().learn([], table, ask)
    >>> model = Show().fit(pd.DataFrame({"x": [7, None]}))
    2
    """

    label = "row count"

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return ()

    def partial(self, chunk: Chunk, budget: Budget) -> int:
        return chunk.length

    def merge(self, states: Sequence[int], budget: Budget) -> int:
        return sum(states)


class Groups(NamedTuple):
    """The group number of each item, and how many groups there are. One group needs no numbers."""

    ids: Any = None
    size: int = 1

    def sum(self, values: np.ndarray) -> np.ndarray:
        if self.ids is None:
            return values.sum(keepdims=True)
        return np.bincount(self.ids, values, self.size)

    def tally(self, chosen: np.ndarray) -> np.ndarray:
        """How many items of each group a mask chooses."""
        if self.ids is None:
            return np.array([np.count_nonzero(chosen)])
        return np.bincount(self.ids[chosen], minlength=self.size)

    def reduce(self, extreme: np.ufunc, values: np.ndarray, initial: float) -> np.ndarray:
        if self.ids is None:
            return extreme.reduce(values, initial=initial, keepdims=True)
        result = np.full(self.size, initial)
        extreme.at(result, self.ids, values)
        return result

    def spread(self, per_group: np.ndarray) -> np.ndarray:
        """A group's value for each item, or something that broadcasts to that."""
        return per_group if self.ids is None else per_group[self.ids]

    def present(self, chunk: Chunk, expr: Expr) -> tuple[np.ndarray, Groups]:
        """A number's values that are not missing, and their groups."""
        values = chunk.present(expr)
        if self.ids is None or len(values) == chunk.length:
            return values, self
        valid = chunk.array(expr).is_valid().to_numpy(zero_copy_only=False)
        return values, Groups(self.ids[valid], self.size)


ONE_GROUP = Groups()
T = TypeVar("T", bound="PerGroup")


@dataclass(frozen=True)
class PerGroup:
    """A record of arrays that each have one entry for each group."""

    def _arrays(self) -> list[Any]:
        return [getattr(self, field.name) for field in dataclasses.fields(self)]

    def take(self: T, groups: np.ndarray) -> T:
        return type(self)(*(_take(array, groups) for array in self._arrays()))

    @classmethod
    def concat(cls: type[T], parts: Sequence[T]) -> T:
        return cls(*map(_concat, zip(*(part._arrays() for part in parts), strict=True)))


def _take(array: Any, indices: np.ndarray) -> Any:
    return array.take(indices) if isinstance(array, pa.Array) else array[indices]


def _concat(arrays: Sequence[Any]) -> Any:
    return pa.concat_arrays(arrays) if isinstance(arrays[0], pa.Array) else np.concatenate(arrays)


@dataclass(frozen=True)
class Groupable(OfColumn[State, Value]):
    """A statistic of one column that `Grouped` can gather for many groups at once.

    Its states and values have `take` and `concat`, as `PerGroup` does. Alone, it has one group.
    """

    def summarise(self, chunk: Chunk, groups: Groups, budget: Budget) -> State:
        raise NotImplementedError

    def pool(self, state: State, groups: Groups, budget: Budget) -> State:
        """Merge the state's groups into the coarser `groups`."""
        raise NotImplementedError

    def conclude_groups(self, value: Any, ask: Ask, key: Expr | None, keys: pa.Array) -> Any:
        return value

    def partial(self, chunk: Chunk, budget: Budget) -> Any:
        return self.summarise(chunk, ONE_GROUP, budget)

    def merge(self, states: Sequence[Any], budget: Budget) -> Any:
        return self.pool(type(states[0]).concat(states), ONE_GROUP, budget)

    def conclude(self, value: Any, ask: Ask) -> Any:
        return self.conclude_groups(value, ask, None, None)


def hashes_of(keys: pa.Array) -> np.ndarray:
    """64 bits for each key, the same in every process."""
    from pandas.util import hash_array

    plain = keys if pa.types.is_primitive(keys.type) else keys.cast(pa.large_string())
    return hash_array(plain.to_numpy(zero_copy_only=False), categorize=False)


def shards_of(keys: pa.Array, count: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each shard's number, with the indices of the keys that hash to it."""
    numbers = hashes_of(keys) % count
    order = np.argsort(numbers.astype(np.uint16), kind="stable")
    ends = np.cumsum(np.bincount(numbers.astype(np.intp), minlength=count))
    for shard, indices in enumerate(np.split(order, ends[:-1])):
        if len(indices):
            yield shard, indices


def outgrew(keys: int, limit: int, shards: int) -> bool:
    """Whether one of `shards` holds so many keys that together they must pass `limit`."""
    return keys > min(limit, 1.25 * limit / shards + 1_000)
