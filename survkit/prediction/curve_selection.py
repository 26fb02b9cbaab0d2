"""Which curves an index such as `curves["sex=1"]` or `curves[[0, 2]]` picks."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Ints
from survkit.errors import SurvkitError, listing, suggest


def chosen_positions(key: Any, labels: Sequence[str]) -> Ints:
    """Read a position, a label, a list of these, a slice, or True or False for each curve."""
    items = list(key) if pd.api.types.is_list_like(key, allow_sets=False) else [key]
    if isinstance(key, slice):
        try:
            positions = np.arange(len(labels))[key]
        except (TypeError, ValueError):
            raise _no_curve("A slice takes positions, and a step other than 0.", labels) from None
    elif items and all(isinstance(each, bool | np.bool_) for each in items):
        if len(items) != len(labels):
            raise _no_curve("A mask needs True or False for each curve.", labels)
        positions = np.flatnonzero(items)
    else:
        positions = np.array([_position(each, labels) for each in items], dtype=np.intp)
    if not len(positions):
        raise _no_curve("The selection holds no curve.", labels)
    if len(np.unique(positions)) < len(positions):
        raise _no_curve("A curve can be selected only once.", labels)
    return positions


def find_label(label: str, labels: Sequence[str]) -> int | None:
    """Return a label's position. The spaces with which R pads its parts may be left out."""
    if label in labels:
        return labels.index(label)
    unpadded = [re.sub(r" +(?=,|$)", "", each) for each in labels]
    return unpadded.index(label) if unpadded.count(label) == 1 else None


def _position(item: Any, labels: Sequence[str]) -> int:
    if isinstance(item, str):
        if (position := find_label(item, labels)) is None:
            raise _no_curve(f"There is no curve {str(item)!r}.{suggest(item, labels)}", labels)
        return position
    if not isinstance(item, Integral) or isinstance(item, bool):
        raise _no_curve(f"{item!r} is neither a position nor a label.", labels)
    if not -len(labels) <= int(item) < len(labels):
        raise _no_curve(f"There is no curve at position {item}.", labels)
    return int(item) % len(labels)


def _no_curve(fault: str, labels: Sequence[str]) -> SurvkitError:
    named = listing([repr(label) for label in labels], 12)
    return SurvkitError(f"{fault} The labels are {named}, and positions count from 0.")
