"""The largest results that survkit will try to build."""

from typing import SupportsInt

from survkit.errors import SurvkitError

MOST_PREDICTIONS = 500_000_000
MOST_TABLE_ROWS = 100_000_000
MOST_CURVES = 10_000_000
MOST_SETTINGS = 100_000
MOST_CONTRASTS = 1_000_000
MOST_AVERAGED = 2_000_000_000
MOST_CAUSES = 1_000
MOST_SCALES = 1_000
MOST_PAIRS = 20_000
MOST_TABULATED = 6_000


def require_size(count: SupportsInt, limit: int, request: str, unit: str, remedy: str) -> None:
    """Raise an error for a result that is too large, before any of it is allocated."""
    if int(count) > limit:
        raise SurvkitError(
            f"{request} would give {int(count):,} {unit}, and the limit is {limit:,}. {remedy}"
        )
