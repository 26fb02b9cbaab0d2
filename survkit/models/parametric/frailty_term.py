"""`frailty(g)` and `frailty=` in a parametric model: their settings, and what they need."""

from dataclasses import dataclass

import numpy as np

from survkit.errors import SurvkitError, choose, listing
from survkit.estimation.penalties import penalties_of
from survkit.formula.arguments import Arguments
from survkit.formula.scope import Scope
from survkit.formula.syntax import Call
from survkit.formula.values import Value, as_labels
from survkit.frame import ModelFrame
from survkit.frame.frailty_groups import group_labels
from survkit.frame.specials import Special
from survkit.models.parametric.families import Family
from survkit.models.parametric.families.frailty import FRAILTIES, WithFrailty
from survkit.models.parametric.relative import bhazard_terms


@dataclass(frozen=True)
class FrailtyTerm:
    """A shared frailty's distribution, and how delayed entry is to be treated if that was said."""

    distribution: str
    entry: str


def _groups(node: Call, scope: Scope) -> Value:
    arguments = Arguments(node, "x distribution * entry", scope)
    arguments.learn(lambda: _settings(arguments))
    return as_labels(*arguments.operand("x"))


def _settings(arguments: Arguments) -> FrailtyTerm:
    written = arguments.text("distribution", arguments.call.function.partition(".")[2] or "gamma")
    if written not in FRAILTIES:
        raise arguments.fault(
            f"the distribution must be 'gamma' or 'invgauss', not {written!r}. coxph() has a"
            " Gaussian one."
        )
    if (entry := arguments.text("entry", "")) not in ("", "conditional", "truncated"):
        raise arguments.fault(f"entry must be 'conditional' or 'truncated', not {entry!r}.")
    return FrailtyTerm(written, entry)


SHARED_FRAILTY = Special("frailty", "groups", _groups)


def frailty_term(frame: ModelFrame) -> FrailtyTerm:
    """Return the settings of a frame's shared frailty."""
    term: FrailtyTerm = frame.schema.memory.learned[
        frame.schema.specification.with_role("groups")[0]
    ]
    return term


def with_frailty(family: Family, frame: ModelFrame, unshared: str | None) -> Family:
    """Give a family the frailty of the formula or of the option `frailty`, if there is one."""
    if isinstance(family, WithFrailty) and (family.shared or unshared or frame.sampling.groups):
        family = family.base  # the family of an earlier fit must not gain a second frailty
    if unshared is None and not frame.sampling.groups:
        return family
    if penalties_of(frame):
        raise SurvkitError(
            "A parametric frailty does not go with pspline() or ridge(). Use ns() or rcs() for a"
            " smooth term, or coxph(), which takes both."
        )
    if not frame.sampling.groups:
        return FRAILTIES[choose("frailty", unshared, FRAILTIES)](family)
    if unshared is not None:
        raise SurvkitError(
            "frailty= gives each row its own frailty, and the term frailty() gives each group one."
            f" Keep one. For a shared frailty, write frailty({frame.sampling.groups.label},"
            f" dist={unshared!r})."
        )
    _check_groups(frame)
    _check_entry(frame)
    return FRAILTIES[frailty_term(frame).distribution](family, shared=True)


def _check_groups(frame: ModelFrame) -> None:
    sampling, groups = frame.sampling, frame.sampling.groups
    assert groups
    if bhazard_terms(frame.schema):
        raise SurvkitError(
            "bhazard() does not go with a shared frailty. Allow for the groups with"
            f" cluster({groups.label}), or use an unshared frailty, frailty='gamma'."
        )
    if not groups.codes.any():
        raise SurvkitError(f"A frailty needs at least two groups, but {groups.label} has one.")
    if frame.sampling_weights and not groups.constant(sampling.row_weights):
        raise SurvkitError(
            f"With a shared frailty, sampling weights apply to whole groups, but they vary within"
            f" {groups.label}. Give each group one weight. If the weights count identical rows,"
            ' add weight_type="frequency".'
        )
    if sampling.cluster and not groups.constant(1.0 + sampling.cluster.codes):
        raise SurvkitError(
            f"Clusters must hold whole frailty groups, but a group of {groups.label} lies in more"
            f" than one cluster of {sampling.cluster.label}."
        )


def _check_entry(frame: ModelFrame) -> None:
    entry, groups = frame.response.entry, frame.sampling.groups
    if entry is None or not groups or frailty_term(frame).entry:
        return
    if (late := np.bincount(groups.codes, entry <= 0) == 0).any():
        names = list(group_labels(frame)[late])
        raise SurvkitError(
            f"With delayed entry, a shared frailty has two likelihoods, and some groups of"
            f" {groups.label} ({listing(names, 3)}) have no row from time 0. Choose one. If a group"
            " is in the data only because its rows survived to their entry (left truncation), frail"
            f' groups are under-represented: write frailty({groups.label}, entry="truncated"). If'
            " it would have been seen anyway, as with recurrent events, write"
            f' frailty({groups.label}, entry="conditional"), which is Stata\'s forceshared.'
        )
