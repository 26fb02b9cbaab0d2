"""Whether times are whole numbers, which opens quicker ways to sort and compare them."""

import numpy as np

from survkit.arrays import Floats
from survkit.numerics.threads import row_blocks


def all_whole(values: Floats) -> bool:
    """Tell whether no value has a fraction. It stops at the first block that has one."""
    if values.dtype.kind != "f":
        return True
    blocks = (values[rows] for rows in row_blocks(len(values), 1 << 15))
    return not any(np.count_nonzero(block != np.rint(block)) for block in blocks)
