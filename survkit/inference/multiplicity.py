"""P-values that allow for several tests."""

import numpy as np
from scipy import special

from survkit.arrays import Floats

ADJUSTMENTS = {
    "holm": "adjusted by Holm's method",
    "bonferroni": "adjusted by Bonferroni's method",
    "BH": "adjusted for the false discovery rate (Benjamini-Hochberg)",
    "none": "not adjusted",
}
_ANGLES = 1 << 14


def adjusted(p: Floats, method: str) -> Floats:
    """Adjust p-values by one of the `ADJUSTMENTS`. Those that are NaN do not count."""
    count = np.count_nonzero(~np.isnan(p))
    order, ranks = np.argsort(p)[:count], np.arange(1, count + 1)
    result = p.copy()
    if method == "bonferroni":
        result *= count
    elif method == "holm":
        result[order] = np.maximum.accumulate(p[order] * ranks[::-1])
    elif method == "BH":
        result[order] = np.minimum.accumulate((p[order] * count / ranks)[::-1])[::-1]
    return np.minimum(result, 1)


def largest_normal_tail(z: float, correlation: Floats) -> float:
    """Return P(max |Z| > z), for standard normals whose correlation has a rank of at most 3.

    Each Z is a'X, for a unit vector a and independent normals X in space, so the event is that X
    lies outside a polyhedron with faces a'x = z and -z. Seen from the origin, in each direction
    round its a, a face reaches to an angle whose cosine is c. The mass behind it is the mean over
    those directions of Q(z) - c Q(z / c), for the normal tail Q. No term is negative, so the sum
    keeps its relative accuracy far in the tail.
    """
    repeats = np.triu(abs(correlation) > 1 - 1e-12, 1).any(axis=0)
    correlation = correlation[np.ix_(~repeats, ~repeats)]
    angles = (np.arange(_ANGLES) + 0.5) * (2 * np.pi / _ANGLES)
    directions, total = np.array([np.cos(angles), np.sin(angles)]), 0.0
    for k, row in enumerate(correlation):
        # The other vectors, split into their parts along this one and in the plane of its face.
        spread, axes = np.linalg.eigh(np.pad(correlation - np.outer(row, row), (0, 1)))
        in_plane = (axes[:-1, -2:] * np.sqrt(spread[-2:].clip(0))) @ directions
        across, along = np.delete(in_plane, k, axis=0), np.delete(row, k)[:, None]
        cotangent = np.maximum(across / (1 - along), -across / (1 + along)).max(axis=0, initial=0)
        cosine = np.maximum(cotangent / np.hypot(1, cotangent), 1e-100)
        total += 2 * np.mean(special.ndtr(-z) - cosine * special.ndtr(-z / cosine))
    return min(float(total), 1.0)
