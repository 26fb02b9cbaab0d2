"""Decide which rows are used, and keep count of why the others are not."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from survkit.arrays import Bools, Ints
from survkit.errors import SurvkitError, name_rows, warn
from survkit.formula.scope import Scope
from survkit.formula.syntax import Call, Node
from survkit.formula.values import Numbers, Value
from survkit.frame.accepts import Accepts
from survkit.frame.outcomes import is_surv, read_binary, read_count, read_surv
from survkit.frame.references import root_of
from survkit.frame.response import (
    Response,
    counts_from_zero,
    missing_rows,
    open_at_zero,
    validate_response,
)
from survkit.frame.specials import Special

Result = TypeVar("Result")
ByRow = TypeVar("ByRow", bound=Response | Value | NDArray[Any])


class Selection:
    """Evaluates a model's variables on all rows, noting those that cannot be used."""

    def __init__(self, scope: Scope, timefix: bool, exposure: bool = False) -> None:
        self.scope, self.index, self.timefix = scope, scope.table.index, timefix
        self.exposure = exposure  # whether an offset of -inf is allowed, as the log of none
        self.optional: Collection[str] = ()  # the variables that a row may lack
        self.unexposed = np.zeros(len(self.index), dtype=bool)
        self.kept = np.ones(len(self.index), dtype=bool)
        self.missing = np.zeros(len(self.index), dtype=bool)
        self.dropped: dict[str, int] = {}
        self.faults: list[tuple[str, Bools]] = []  # an error only if such a row would be used
        self.gaps: dict[str, int] = {}  # how many values each variable lacks

    def watch(
        self, label: str, evaluate: Callable[[], Result], missing_of: Callable[[Result], Bools]
    ) -> Result:
        """Evaluate something, telling missing data from NaN that arithmetic has made."""
        self.scope.undefined = False
        result = evaluate()
        if np.count_nonzero(missing := missing_of(result)):
            undefined = missing & self.scope.undefined
            self.faults.append((f"{label} is undefined (NaN)", undefined))
            self.missing |= missing & ~undefined & (label not in self.optional)
            self.gaps[label] = int(missing.sum())
        return result

    def variable(self, node: Node, special: Special | None = None, finite: bool = True) -> Value:
        value = self.watch(node.label, lambda: self.evaluate(node, special), lambda v: v.missing())
        if (
            finite
            and isinstance(value, Numbers)
            and np.count_nonzero(infinite := np.isinf(value.values))
        ):
            rows = infinite.any(axis=1) if infinite.ndim > 1 else infinite
            if self.exposure and special and special.role == "offset":
                self.unexposed |= value.values == -np.inf
                rows = value.values == np.inf
            self.faults.append((f"{node.label} is infinite", np.asarray(rows)))
        return value

    def evaluate(self, node: Node, special: Special | None) -> Value:
        if special and isinstance(node, Call):
            value = special.evaluate(node, self.scope)
        else:
            value = self.scope.term(node)
        if len(value) != len(self.index):
            raise node.fault(
                f"{node.label} has length {len(value)}, but a term needs a value for each of the"
                f" {len(self.index)} rows."
            )
        memory = self.scope.memory
        if self.scope.replaying and len(value) > 1 and memory.types.keys().isdisjoint(node.columns):
            raise node.fault(
                f"{node.label} spells out values for the fitted rows, so it has none for new data."
                " Make it a column of the data."
            )
        return value

    def response(self, node: Node, accepts: Accepts) -> Response:
        def read() -> Response:
            if isinstance(node, Call) and is_surv(node):
                response = read_surv(node, self.scope)
                accepts.check_response(response.kind)
                return open_at_zero(response) if counts_from_zero(response, accepts) else response
            if "count" in accepts.responses:
                return read_count(node, self.scope)
            if "binary" not in accepts.responses:
                if root_of(node) is not None:
                    self.scope.evaluate(node)  # an unknown name has an error of its own
                raise node.fault(
                    f"The left side of the formula must be Surv(time, status) or another form of"
                    f" Surv(), not {node.label}. {accepts.hints.get('binary', '')}".rstrip()
                )
            return read_binary(node, self.scope)

        return self.watch(node.label, read, missing_rows)

    def drop(self, reason: str, rows: Bools) -> None:
        if count := int(np.count_nonzero(rows & self.kept)):
            self.dropped[reason] = count
            self.kept &= ~rows

    def raise_faults(self) -> None:
        for problem, rows in self.faults:
            if (rows := rows & self.kept).any():
                raise SurvkitError(
                    f"{problem} in {name_rows(self.index[rows])}. Correct the values, change the"
                    " transform, or leave those rows out."
                )

    def drop_unexposed(self, response: Response) -> None:
        """Leave out the rows with no exposure, which say nothing unless they have events."""
        if not np.count_nonzero(self.unexposed):
            return
        if (impossible := self.unexposed & self.kept & (response.events != 0)).any():
            raise SurvkitError(
                f"There are events but no exposure in {name_rows(self.index[impossible])}: the"
                " offset is -inf. Correct the exposure, or leave those rows out."
            )
        self.drop("zero exposure", self.unexposed)

    def validate_response(self, response: Response, accepts: Accepts) -> Response:
        """Return the response of the kept rows, less any that are never at risk."""
        index = self.index[self.kept] if self.dropped else self.index
        response, empty = validate_response(self.of_kept(response), index, accepts, self.timefix)
        if not np.count_nonzero(empty):
            return response
        never_at_risk = np.zeros(len(self.index), dtype=bool)
        never_at_risk[self.used()[empty]] = True
        self.drop("zero-length intervals", never_at_risk)
        warn(f"Left out {name_rows(self.index[never_at_risk])}: follow-up ends as it starts.")
        return response.take(np.flatnonzero(~empty))

    @property
    def count(self) -> int:
        """The number of rows kept."""
        return len(self.kept) - sum(self.dropped.values())

    def of_kept(self, by_row: ByRow) -> ByRow:
        """Return the kept rows' part, which is the thing itself if all are kept."""
        return by_row.take(self.used()) if self.dropped else by_row  # type: ignore[return-value]

    def used(self) -> Ints:
        return np.flatnonzero(self.kept) if self.dropped else np.arange(len(self.index))
