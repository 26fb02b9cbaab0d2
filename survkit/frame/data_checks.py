"""Catch covariates that are valid R but almost surely not what was meant."""

from collections import defaultdict

from survkit.errors import listing, warn
from survkit.formula.spelling import (
    GAPS,
    LOCAL_NUMERAL,
    count_dates,
    count_quantities,
    folded,
    is_gap,
    may_be_codes,
)
from survkit.formula.syntax import Call, Node, column_name
from survkit.formula.values import NUMERAL, Categories, Value, stored_as_text
from survkit.frame.outcomes import follow_up_nodes
from survkit.frame.specification import Specification

MOST_NUMBERS_AS_TEXT, FEWEST_MEASUREMENTS = 10, 4


def check_numbers_as_text(value: Value, node: Node) -> None:
    """One stray value makes a whole column text, and R would then fit a level per number."""
    if not (isinstance(value, Categories) and value.text and column_name(node) is not None):
        return
    if _were_numbers(value.levels):
        raise stored_as_text(value, node)


def _were_numbers(levels: tuple[str, ...]) -> bool:
    if max(count_quantities(levels), count_dates(levels)) > MOST_NUMBERS_AS_TEXT:
        return True
    numerals = [level for level in levels if NUMERAL.fullmatch(level) and level.isascii()]
    strays = set(levels).difference(numerals)
    local = set(filter(LOCAL_NUMERAL.fullmatch, strays))
    if strays and (numerals or local) and all(map(is_gap, strays - local)):
        return True
    # Several decimals are measurements, and "about 2.5" is one of them. "control" is a label.
    worded = any(character.isdigit() for stray in strays for character in stray)
    return worded and sum("." in each for each in numerals) >= FEWEST_MEASUREMENTS


def check_similar_levels(levels: tuple[str, ...], node: Node) -> None:
    if len(set(plain := folded(levels))) < len(levels):
        spellings = defaultdict(list)
        for spelling, level in zip(plain, levels, strict=True):
            spellings[spelling].append(level)
        groups = [group for group in spellings.values() if len(group) > 1]
        alike = listing([" and ".join(map(repr, group)) for group in groups])
        problem = f"{node.label} has levels that differ only in case or spaces: {alike}."
        parts = (
            node.children
            if isinstance(node, Call) and node.function in ("strata", "strat")
            else [node]
        )
        if any(map(column_name, parts)) and not all(map(may_be_codes, groups)):
            raise node.fault(
                f"{problem} If they are the same, clean the column. If not, wrap it in factor()."
            )
        warn(f"{problem} They are treated as different; clean the column if they are the same.")
    if not GAPS.isdisjoint(map(str.strip, levels)):
        gaps = [repr(level) for level in levels if is_gap(level)]
        warn(
            f"{node.label} has the level {listing(gaps)}, which is treated as a group of its own."
            " If it means missing, read the data with na_values=, or replace it by NaN."
        )


def warn_of_time_as_covariate(specification: Specification, kind: str, columns: set[str]) -> None:
    times = [set(node.columns) & columns for node in follow_up_nodes(specification.response, kind)]
    for label in specification.term_variables():
        read = set(specification.variables[label].columns)
        if any(time and time <= read for time in times):
            warn(
                f"The covariate {label} uses the response's own time, which is not known until"
                " follow-up ends, so the fit is biased. For an effect that changes with time,"
                " use tt() in coxph."
            )
