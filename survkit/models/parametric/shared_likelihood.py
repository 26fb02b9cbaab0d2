"""The marginal likelihood of rows that share a frailty within groups.

Its score is the mean, over the frailties given the data, of the score that known frailties would
give. So a pass takes the rows' own parts, integrates each group, and adds the rows up as usual.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.frame import ModelFrame
from survkit.models.parametric.contributions import Ending, Wait
from survkit.models.parametric.families.frailty import WithFrailty
from survkit.models.parametric.frailty_term import frailty_term
from survkit.models.parametric.likelihood import PILOT_ROWS, PILOT_STEP, Block, Likelihood
from survkit.models.parametric.shared_integral import Grouping, Integrand, Posterior
from survkit.numerics import jets
from survkit.numerics.groups import group_sums
from survkit.numerics.jets import Jet
from survkit.numerics.newton import Point

_PILOT_GROUPS = 50


class Pass(NamedTuple):
    """One evaluation. The `rows` of each block have derivatives that add up to the score."""

    rows: list[Jet]
    martingale: list[Floats]
    posterior: Posterior
    spread: Floats


class ByRow(NamedTuple):
    """The rows' scores by each parameter and martingale residuals, and the groups' frailties."""

    scores: Floats
    martingale: Floats
    frailties: Floats


@dataclass(frozen=True, kw_only=True)
class SharedLikelihood(Likelihood):
    """A likelihood whose family's frailty is shared. Each array has a value for each frame row.

    Attributes
    ----------
    groups : ndarray of int
    repeats : ndarray
        How often a row counts within its group. The rest of its weight belongs to the group.
    selected : ndarray or None
        How often the row's survival to its entry is a condition for the group to be seen.
    """

    family: WithFrailty
    groups: Ints
    repeats: Floats
    selected: Floats | None

    def __call__(self, theta: Floats) -> Point:
        found = self.evaluate(theta)
        sums = [self.sums(*pair) for pair in zip(self.blocks, found.rows, strict=True)]
        return self.total(theta, [*sums, (0.0, np.zeros(len(theta)), found.spread)])

    def by_row(self, theta: Floats) -> ByRow:
        """Return the results of a pass, in the order of the frame's rows."""
        found, scores = self.evaluate(theta), np.zeros((len(self.parts), self.n))
        martingale = np.empty(self.n)
        for block, rows, residuals in zip(self.blocks, found.rows, found.martingale, strict=True):
            martingale[block.rows] = residuals
            for i, slope in rows.first.items():
                scores[i, block.rows] = slope
        return ByRow(scores, martingale, found.posterior.frailty)

    def evaluate(self, theta: Floats) -> Pass:
        """Integrate the frailties out, and share each group's terms among its rows."""
        law, lntheta = self.family, jets.variables(self.predictors(self.blocks[0], theta), 2)[-1]
        inner = [jets.variables(self.predictors(block, theta)[:-1], 2) for block in self.blocks]
        parts = [b.spells.parts(law.base, p) for b, p in zip(self.blocks, inner, strict=True)]
        waits, endings = zip(*parts, strict=True)
        widths = [e for b, e in zip(self.blocks, endings, strict=True) if _has_intervals(b)]
        entries = [self._before_entry(*pair) for pair in zip(self.blocks, inner, strict=True)]
        seen = self._integrate(self._grouping, lntheta, [waits, entries], widths)
        by_group, spread = self._of_groups(seen, lntheta), seen.spread
        if self.selected is not None:
            nothing = replace(self._grouping, events=0 * seen.frailty, owners=self.groups[:0])
            given = self._integrate(replace(nothing, repeats=np.empty(0)), lntheta, [entries], [])
            by_group, spread = by_group - self._of_groups(given, lntheta), spread - given.spread
        by_group, found, first = by_group / self._sizes, Pass([], [], seen, spread), 0
        for block, groups, waited, ending, entry in zip(
            self.blocks, self._codes, waits, endings, entries, strict=True
        ):
            total, events = by_group.map(lambda x, at=groups: x[at]), np.zeros(block.n)  # type: ignore[misc]
            if _has_intervals(block):
                own, first = slice(first, first + block.n), first + block.n
                events = seen.slope[own]
                total += ending.chain(0.0, events, seen.curvature[own])
            elif ending is not None:
                total, events = total + ending, events + 1
            if waited is not None:
                total += waited.chain(0.0, -seen.frailty[groups])
                events = events - seen.frailty[groups] * waited.value
            if entry is not None:
                total += entry.chain(0.0, (given.frailty - seen.frailty)[groups])
            found.rows.append(total)
            found.martingale.append(events)
        return found

    def _before_entry(self, block: Block, parameters: Sequence[Jet]) -> Jet | None:
        """Return the cumulative hazard that the rows had to survive for their group to be seen."""
        spells = block.spells
        if self.selected is None or spells.wait not in (Wait.NONE_AT_ENTRY, Wait.FROM_ENTRY):
            return None
        entry = spells.entry if spells.wait is Wait.FROM_ENTRY else spells.left
        log_cumhaz = jets.lift(self.family.base.log_cumhaz(entry, *parameters))
        return jets.exp(log_cumhaz) * self.selected[block.rows]

    def _integrate(
        self, grouping: Grouping, lntheta: Jet, waits: list[Sequence[Any]], widths: list[Jet]
    ) -> Posterior:
        """Each of `waits` has a cumulative hazard or None for each block; `widths` are logs."""
        count = len(grouping.weights)
        waited = np.zeros((count, 1 + self.parts[-1].stop))
        for each in waits:
            for block, groups, cumhaz in zip(self.blocks, self._codes, each, strict=True):
                if cumhaz is not None:
                    columns = self._with_gradient(block, cumhaz) * self.repeats[block.rows]
                    waited += group_sums(groups, columns.T, count)
        blocks = filter(_has_intervals, self.blocks)
        logs = np.vstack([waited[:0], *(self._with_gradient(*x).T for x in zip(blocks, widths))])  # noqa: B905
        theta, sizes = np.exp(lntheta.value), np.exp(np.minimum(logs[:, 0], 300))
        return Integrand(
            self.family, theta, grouping, waited[:, 0], sizes, waited[:, 1:], logs[:, 1:]
        ).posterior()

    def _with_gradient(self, block: Block, quantity: Jet) -> Floats:
        """Stack the rows' values on their derivatives by the working coefficients."""
        stacked = np.zeros((1 + self.parts[-1].stop, block.n))
        stacked[0] = quantity.value
        for i, slope in quantity.first.items():
            np.multiply(block.columns[i], slope, out=stacked[1:][self.parts[i]])
        return stacked

    def _of_groups(self, found: Posterior, lntheta: Jet) -> Jet:
        """Return each group's log integral, with its mean derivatives by log theta."""
        own = lntheta.chain(found.log_integral, found.penalty, -found.penalty)
        return own + self.family.log_constant(lntheta)

    @property
    def is_large(self) -> bool:
        return len(self._sizes) >= PILOT_STEP * _PILOT_GROUPS and self.n >= 4 * PILOT_ROWS

    @property
    def has_rival_peaks(self) -> bool:
        """Groups of several rows show their frailty plainly, whatever the baseline's shape."""
        return bool(np.median(self._sizes) < 2)

    def thinned(self, step: int) -> Self:
        """Keep every `step`-th group, whole."""
        return replace(super().thinned(step), groups=self.groups // step)

    def _sample(self, step: int, block: Block) -> Any:
        return np.flatnonzero(self.groups[block.rows] % step == 0)

    @cached_property
    def _codes(self) -> list[Ints]:
        return [self.groups[block.rows] for block in self.blocks]

    @cached_property
    def _sizes(self) -> Floats:
        rows = np.concatenate([block.rows for block in self.blocks])
        return np.bincount(np.concatenate(self._codes), self.repeats[rows])

    @cached_property
    def _grouping(self) -> Grouping:
        blocks, codes = self.blocks, np.concatenate(self._codes)
        repeats = self.repeats[np.concatenate([block.rows for block in blocks])]
        endings = np.repeat([b.spells.ending for b in blocks], [b.n for b in blocks])
        weights = (
            np.bincount(codes, np.concatenate([b.weighted(1.0) for b in blocks])) / self._sizes
        )
        exact, inexact = endings == Ending.EXACT, endings == Ending.INTERVAL
        return Grouping(
            weights, np.bincount(codes, repeats * exact), codes[inexact], repeats[inexact]
        )


def _has_intervals(block: Block) -> bool:
    return block.spells.ending is Ending.INTERVAL


def with_shared_frailty(likelihood: Likelihood, frame: ModelFrame) -> SharedLikelihood:
    """Let the rows of each of the frame's groups share the frailty of the likelihood's family."""
    sampling, selected = frame.sampling, None
    assert sampling.groups and isinstance(likelihood.family, WithFrailty)
    if frailty_term(frame).entry == "truncated" and frame.response.entry is not None:
        selected = np.ones(frame.n)
        if sampling.id:  # a subject has to reach only its first row
            earliest = np.full(frame.n, np.inf)
            np.minimum.at(earliest, sampling.id.codes, frame.response.entry)
            selected *= frame.response.entry == earliest[sampling.id.codes]
    return SharedLikelihood(
        family=likelihood.family,
        blocks=likelihood.blocks,
        constant=likelihood.constant,
        groups=sampling.groups.codes,
        repeats=np.ones(frame.n) if sampling.frequencies is None else sampling.frequencies,
        selected=selected,
    )
