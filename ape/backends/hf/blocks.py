"""Cuts a step's attention into small dense blocks.

Neighbouring rows share most of their ancestors. A block is a few neighbours with the union of
those ancestors as its keys, so the work is close to that of the tree and far below rows x slots.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ape.backends.hf.scheduler import Step
from ape.backends.hf.tree import Indices

_HEIGHTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_KEY_MULTIPLE = 16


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


def plan_blocks(step: Step, sizing: BlockSizing) -> list[Blocks]:
    """Cover the step's rows with blocks."""
    # Decoding rows share less than the rows of new prompts, and so want lower blocks.
    sections = (range(step.continued), range(step.continued, len(step.tokens)))
    return [blocks for rows in sections if rows for blocks in _plan_section(step, rows, sizing)]


def _plan_section(step: Step, rows: range, sizing: BlockSizing) -> Iterator[Blocks]:
    lengths = np.array(step.positions[rows.start : rows.stop]) + 1
    paths = np.full((len(rows), lengths.max()), -1, np.int32)
    for path, row, length in zip(paths, rows, lengths.tolist(), strict=True):
        path[:length] = step.paths[row][:length]
    fresh = paths >= 0
    fresh[1:] &= paths[1:] != paths[:-1]
    added = fresh.sum(axis=1)

    def widths(height: int) -> Indices:
        starts = np.arange(0, len(rows), height)
        counts: Indices = np.add.reduceat(added, starts) - added[starts] + lengths[starts]
        return -(-counts // _KEY_MULTIPLE) * _KEY_MULTIPLE

    heights = [h for h in _HEIGHTS if h == 1 or h * widths(h).max() <= sizing.most_pairs]
    height = min(heights, key=lambda h: widths(h).sum() * (min(h, len(rows)) + sizing.fetch_cost))
    most_keys = min(sizing.most_keys, sizing.most_pairs // height)
    fresh[::height] = paths[::height] >= 0
    for first, last, width in _group(widths(height).tolist(), len(rows) // height, most_keys):
        part = slice(first * height, min(last * height, len(rows)))
        shape = (last - first, -1, paths.shape[1])
        slots, distances = _lay_out(paths[part].reshape(shape), fresh[part].reshape(shape), width)
        yield Blocks(slice(rows.start + part.start, rows.start + part.stop), slots, distances)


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
