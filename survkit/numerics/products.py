"""Products with a tall, row-major matrix, a block of rows at a time so as to stay in the cache."""

import numpy as np

from survkit.arrays import Floats
from survkit.numerics.threads import map_rows, sum_rows


def gram(x: Floats, weights: Floats) -> Floats:
    """Return X' diag(weights) X for one block. No weight is negative, except by rounding."""
    # BLAS halves the work for a matrix times itself, which repays the square roots.
    scaled = x * np.sqrt(abs(weights))[:, None]
    product: Floats = scaled.T.dot(scaled)
    return product


def cross_product(x: Floats, weights: Floats) -> Floats:
    """Return the `gram` of any number of rows."""
    return sum_rows(lambda rows: gram(x[rows], weights[rows]), x.shape)


def through(x: Floats, root: Floats) -> Floats:
    """Return X R R'. One factor at a time, since R R' can cancel away the digits."""
    product = np.empty((len(x), len(root)))
    map_rows(lambda rows: np.matmul(x[rows] @ root, root.T, out=product[rows]), x.shape)
    return product
