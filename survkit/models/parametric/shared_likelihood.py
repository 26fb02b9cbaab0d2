"""The marginal likelihood of rows that share a frailty within groups.

Its score is the mean, over the frailties given the data, of the score that known frailties would
give. So a pass takes the rows' own parts, integrates each group, and adds the rows up as usual.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.frame import ModelFrame
from survkit.models.parametric.boundaries import ESTIMATE
from survkit.models.parametric.contributions import Ending, Wait
from survkit.models.parametric.families.frailty import WithFrailty
from survkit.models.parametric.frailty_term import frailty_term
from survkit.models.parametric.likelihood import PILOT_ROWS, PILOT_STEP, Block, Likelihood
from survkit.models.parametric.shared_integral import Grouping, Integrand, Posterior
from survkit.numerics import jets
from survkit.numerics.groups import group_sums
from survkit.numerics.jets import Jet
from survkit.numerics.newton import Point

_PILOT_GROUPS, _FEW_GROUPS, _NODES = 50, 500, 24


class Parts(NamedTuple):
    """A block's cumulative hazards before and after entry, and its `Spells.parts` ending."""

    before_entry: Jet | None
    waited: Jet | None
    ending: Jet | None


class Pass(NamedTuple):
    """One evaluation. The `rows` of each block have derivatives that add up to the score."""

    rows: Sequence[Jet]
    martingale: Sequence[Floats]
    frailties: Floats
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
        return ByRow(scores, martingale, found.frailties)

    def evaluate(self, theta: Floats) -> Pass:
        """Integrate the frailties out, and share each group's terms among its rows."""
        *others, own = self.predictors(self.blocks[0], theta)
        # Below this the likelihood is level, and the nodes would be closer than their rounding.
        lntheta = jets.variables([*others, np.maximum(own, ESTIMATE)], order=2)[-1]
        parts = [self._parts(block, theta) for block in self.blocks]
        entries, waits, endings = zip(*parts, strict=True)
        selection = self._group_sums(entries)
        waited, widths = selection + self._group_sums(waits), self._intervals(endings)
        seen = self._integrate(self._grouping, lntheta, waited, widths)
        by_group, spread, at_entry = self._of_groups(seen, lntheta), seen.spread, seen.frailty
        if self.selected is not None:
            given = self._integrate(self._grouping.without_events(), lntheta, selection, widths[:0])
            by_group, at_entry = by_group - self._of_groups(given, lntheta), given.frailty
            spread = spread - given.spread
        cuts = np.cumsum([block.n * _has_intervals(block) for block in self.blocks])[:-1]
        slopes, curvatures = np.split(seen.slope, cuts), np.split(seen.curvature, cuts)
        shares, rows, martingale = by_group / self._sizes, [], []
        for k, (block, groups) in enumerate(zip(self.blocks, self._codes, strict=True)):
            total, frailty = shares.map(itemgetter(groups)), seen.frailty[groups]
            residual, (before_entry, waiting, ending) = np.zeros(block.n), parts[k]
            if ending and _has_intervals(block):
                total, residual = total + ending.chain(0.0, slopes[k], curvatures[k]), slopes[k]
            elif ending:
                total, residual = total + ending, residual + 1
            if waiting:
                total += waiting.chain(0.0, -frailty)
                residual = residual - frailty * waiting.value
            if before_entry:
                total += before_entry.chain(0.0, at_entry[groups] - frailty)
            rows.append(total)
            martingale.append(residual)
        return Pass(rows, martingale, seen.frailty, spread)

    def _parts(self, block: Block, theta: Floats) -> Parts:
        """Return the rows' parts at a frailty of 1."""
        spells, base, before_entry = block.spells, self.family.base, None
        parameters = jets.variables(self.predictors(block, theta)[:-1], order=2)
        if self.selected is not None and spells.wait in (Wait.NONE_AT_ENTRY, Wait.FROM_ENTRY):
            entry = spells.entry if spells.wait is Wait.FROM_ENTRY else spells.left
            cumhaz = jets.exp(jets.lift(base.log_cumhaz(entry, *parameters)))
            before_entry = cumhaz * self.selected[block.rows]
        return Parts(before_entry, *spells.parts(base, parameters))

    def _group_sums(self, cumhazes: Sequence[Jet | None]) -> Floats:
        """Return a row for each group: a total of the blocks' hazards, and its derivatives."""
        sums = np.zeros((len(self._sizes), 1 + self.parts[-1].stop))
        for block, groups, cumhaz in zip(self.blocks, self._codes, cumhazes, strict=True):
            if cumhaz:
                columns = self._with_gradient(block, cumhaz) * self.repeats[block.rows]
                sums += group_sums(groups, columns.T, len(sums))
        return sums

    def _intervals(self, endings: Sequence[Any]) -> Floats:
        """Return a row for each interval: the log of its cumulative hazard, and its derivatives."""
        pairs = zip(self.blocks, endings, strict=True)
        rows = (self._with_gradient(block, log).T for block, log in pairs if _has_intervals(block))
        return np.vstack([np.empty((0, 1 + self.parts[-1].stop)), *rows])

    def _integrate(
        self, grouping: Grouping, lntheta: Jet, waited: Floats, logs: Floats
    ) -> Posterior:
        theta, widths = np.exp(lntheta.value), np.exp(np.minimum(logs[:, 0], 300))
        return Integrand(
            self.family, theta, grouping, waited[:, 0], widths, waited[:, 1:], logs[:, 1:]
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
        # More nodes cost a small sample nothing, and keep the digits of a ratio of integrals.
        nodes = _NODES * (1 + (self.selected is not None or len(weights) < _FEW_GROUPS))
        events = np.bincount(codes, repeats * exact)
        return Grouping(weights, events, codes[inexact], repeats[inexact], nodes)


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
