"""Cuts a step's attention into small dense blocks.

Neighbouring rows share most of their ancestors. A block is a few neighbours with the union of
those ancestors as its keys, so the work is close to that of the tree and far below rows x slots.
A long prefix that many rows share is a trunk, which they all attend to at once, apart from their
blocks (after Hydragen, Juravsky et al., 2024).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ape.backends.hf.scheduler import Step
from ape.backends.hf.tree import Indices

_HEIGHTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_KEY_MULTIPLE = 16
_FEWEST_ON_A_TRUNK = 4
_CUT_SHARES = (0, 0.02, 0.1, 0.3)

_Run = tuple[int, int, int]
"""The first row on a trunk, the row after its last, and its number of keys."""


@dataclass(frozen=True)
class Trunk:
    rows: slice
    slots: Indices


@dataclass(frozen=True)
class Blocks:
    """Consecutive blocks of one height, padded to one number of keys: one attention call."""

    rows: slice
    slots: Indices
    """The keys, as [block, key]."""
    distances: NDArray[np.int32]
    """As [block, row, key]: how far back the key lies on the row's path, or -1 if it is off it."""


@dataclass(frozen=True)
class BlockSizing:
    fetch_cost: float
    """The cost of gathering a key, in units of one row attending to it."""
    most_keys: int
    """For one call, unless a single block has more."""
    most_pairs: int
    """Of a row and a key, for one call, unless a single row has more."""
    longest_with_trunks: int
    """A trunk has no mask, so it cannot honour a sliding window that is shorter than a path."""
    shortest_trunk: int = 64
    trunk_cost: float = 2000
    """Of one more call, in the units of `fetch_cost`."""


class Plan(NamedTuple):
    trunks: list[Trunk]
    blocks: list[Blocks]
    """They cover every row, and all of its path that no trunk does."""


def plan_blocks(step: Step, sizing: BlockSizing) -> Plan:
    plan = Plan([], [])
    # Decoding rows share less than the rows of new prompts, and so want lower blocks.
    for rows in (range(step.continued), range(step.continued, len(step.tokens))):
        if rows:
            _plan_section(plan, step, rows, sizing)
    return plan


def _plan_section(plan: Plan, step: Step, rows: range, sizing: BlockSizing) -> None:
    lengths = np.array(step.positions[rows.start : rows.stop]) + 1
    paths, fresh = _stack(step, rows, np.zeros_like(lengths), lengths)
    added = fresh.sum(axis=1)
    runs = _choose_trunks(lengths, added, sizing)
    for first, last, depth in runs:
        slots = paths[first, :depth].astype(np.int64)
        most = max(sizing.most_pairs // depth, _HEIGHTS[-1])
        for at in range(rows.start + first, rows.start + last, most):
            plan.trunks.append(Trunk(slice(at, min(at + most, rows.start + last)), slots))
    if runs:
        depths = _depths(runs, len(rows))
        paths, fresh = _stack(step, rows, depths, lengths)
        lengths, added = lengths - depths, fresh.sum(axis=1)
    height = _best_height(lengths, added, sizing)[1]
    most_keys = min(sizing.most_keys, sizing.most_pairs // height)
    fresh[::height] = paths[::height] >= 0
    widths = _widths(lengths, added, height).tolist()
    for first, last, width in _group(widths, len(rows) // height, most_keys):
        part = slice(first * height, min(last * height, len(rows)))
        shape = (last - first, -1, paths.shape[1])
        slots, distances = _lay_out(paths[part].reshape(shape), fresh[part].reshape(shape), width)
        part = slice(rows.start + part.start, rows.start + part.stop)
        plan.blocks.append(Blocks(part, slots, distances))


def _stack(
    step: Step, rows: range, starts: Indices, ends: Indices
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """A part of each row's path, and where that differs from the row above."""
    paths = np.full((len(rows), (ends - starts).max()), -1, np.int32)
    for path, row, start, end in zip(paths, rows, starts.tolist(), ends.tolist(), strict=True):
        path[: end - start] = step.paths[row][start:end]
    fresh = paths >= 0
    fresh[1:] &= paths[1:] != paths[:-1]
    return paths, fresh


def _choose_trunks(lengths: Indices, added: Indices, sizing: BlockSizing) -> list[_Run]:
    """The cheapest of a few ways to cut the rows into runs with a long common prefix."""
    if len(lengths) < _FEWEST_ON_A_TRUNK or lengths.max() > sizing.longest_with_trunks:
        return []
    # What each row shares with the one above. Each keeps itself, so that no block row is empty.
    shared = np.minimum((lengths - added)[1:], np.minimum(lengths[1:], lengths[:-1]) - 1)
    ranked = np.sort(shared[shared >= sizing.shortest_trunk])
    if not len(ranked):
        return []
    best, least = list[_Run](), _best_height(lengths, added, sizing)[0]
    for shortest in {ranked[int(len(ranked) * share)] for share in _CUT_SHARES}:
        cuts = [0, *(np.flatnonzero(shared < shortest) + 1).tolist(), len(lengths)]
        runs = [
            (first, last, int(shared[first : last - 1].min()))
            for first, last in pairwise(cuts)
            if last - first >= _FEWEST_ON_A_TRUNK
        ]
        depths = _depths(runs, len(lengths))
        rest = lengths - depths
        rest_added = np.where(np.diff(depths, prepend=0) == 0, np.minimum(added, rest), rest)
        cost = _best_height(rest, rest_added, sizing)[0] + sum(
            depth * (last - first + sizing.fetch_cost) + sizing.trunk_cost
            for first, last, depth in runs
        )
        if cost < least:
            best, least = runs, cost
    return best


def _depths(runs: list[_Run], count: int) -> Indices:
    depths = np.zeros(count, np.int64)
    for first, last, depth in runs:
        depths[first:last] = depth
    return depths


def _best_height(lengths: Indices, added: Indices, sizing: BlockSizing) -> tuple[float, int]:
    """The least cost of blocks, and the height that has it."""
    costs = []
    for height in _HEIGHTS:
        widths = _widths(lengths, added, height)
        if height == 1 or height * widths.max() <= sizing.most_pairs:
            costs.append((widths.sum() * (min(height, len(lengths)) + sizing.fetch_cost), height))
        if height >= len(lengths):
            break
    return min(costs)


def _widths(lengths: Indices, added: Indices, height: int) -> Indices:
    starts = np.arange(0, len(lengths), height)
    counts: Indices = np.add.reduceat(added, starts) - added[starts] + lengths[starts]
    return -(-counts // _KEY_MULTIPLE) * _KEY_MULTIPLE


def _group(widths: list[int], whole: int, most_keys: int) -> Iterator[tuple[int, int, int]]:
    """Runs of blocks, with their widest width. Only the first `whole` have the full height."""
    first, widest = 0, widths[0]
    for at, width in enumerate(widths[1:], 1):
        if at == whole or (at - first + 1) * max(widest, width) > most_keys:
            yield first, at, widest
            first, widest = at, 0
        widest = max(widest, width)
    yield first, len(widths), widest


def _lay_out(
    paths: NDArray[np.int32], fresh: NDArray[np.bool_], width: int
) -> tuple[Indices, NDArray[np.int32]]:
    count, height, depth = paths.shape
    numbers = fresh.reshape(count, -1).cumsum(axis=1, dtype=np.int32).reshape(paths.shape) - 1
    # Padding repeats a real key, since a slot never written may hold NaNs that no mask hides.
    slots = np.repeat(paths[:, 0, :1].astype(np.int64), width, axis=1)
    slots[fresh.nonzero()[0], numbers[fresh]] = paths[fresh]
    # A row finds each ancestor where the nearest row above, or itself, brought it in.
    keys = np.maximum.accumulate(np.where(fresh, numbers, 0), axis=1)
    on_path = paths >= 0
    back = on_path.sum(axis=2, keepdims=True, dtype=np.int32) - 1 - np.arange(depth, dtype=np.int32)
    distances = np.full((count, height, width + 1), -1, np.int32)
    np.put_along_axis(distances, np.where(on_path, keys, width), back, axis=2)
    return slots, distances[:, :, :width]
