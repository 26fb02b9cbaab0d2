"""Running many refits, and accounting for those that fail."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np

from survkit.errors import SurvkitError, listing, silenced, warn
from survkit.estimation.fit import Fit
from survkit.numerics.progress import progress
from survkit.validation.workers import in_batches

Result = TypeVar("Result")


class RefitError(Exception):
    """A refit that cannot be used. The message goes on from "3 refits"."""


def require_sound(fit: Fit, again: Fit) -> None:
    """Raise a `RefitError` unless the search of a refit ended as well as the original's.

    A boundary, such as a frailty variance of 0, is a true maximum. To drop those would be a bias.
    """
    if not again.converged:
        raise RefitError("did not converge")
    if set(again._separated) - set(fit._separated):
        raise RefitError("had an infinite coefficient")


def run_refits(
    verb: str, trial: Callable[[int], Result], n: int, n_jobs: int | None
) -> list[Result | str]:
    """Return the trial of each number below `n`, or the reason that it failed."""
    outcomes: list[Result | str] = []
    with progress(verb, "refits", n) as advance:
        for batch in in_batches(partial(_attempts, trial), n, n_jobs):
            outcomes += batch
            advance(len(batch))
    return outcomes


def _attempts(trial: Callable[[int], Result], numbers: range) -> list[Result | str]:
    outcomes: list[Result | str] = []
    with silenced(), np.errstate(all="ignore"):
        for number in numbers:
            try:
                outcomes.append(trial(number))
            except RefitError as error:
                outcomes.append(str(error))
            except SurvkitError as error:
                outcomes.append(f"failed with '{str(error).split(':')[0].split('. ')[0]}'")
    return outcomes


def count_failures(outcomes: list[Any], consequence: str) -> dict[str, int]:
    """Count the failures by reason, and warn of them. Fewer than two successes raise an error."""
    failures = Counter(each for each in outcomes if isinstance(each, str))
    if failures:
        reasons = listed(dict(failures.most_common()))
        if failures.total() > len(outcomes) - 2:
            raise SurvkitError(f"The refits failed: {reasons}.")
        warn(f"{failures.total()} of {len(outcomes)} refits failed ({reasons}). {consequence}")
    return dict(failures.most_common())


def listed(failures: Mapping[str, int]) -> str:
    """Put the commonest reasons in a line."""
    return listing([f"{count:,} {reason}" for reason, count in failures.items()], 3)
