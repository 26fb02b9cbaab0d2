"""What a formula asks for: its response, equations and special terms, before any data is read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from survkit.errors import SurvkitError, warn
from survkit.formula.algebra import Expansion, Labels, expand
from survkit.formula.parser import parse
from survkit.formula.syntax import Call, Chain, Name, Node, Unary, column_name, substituted
from survkit.frame.accepts import Accepts
from survkit.frame.specials import Special, sole_argument

EXAMPLE = '"Surv(time, status) ~ age + sex"'


@dataclass(frozen=True)
class Equation:
    terms: tuple[Labels, ...]
    intercept: bool
    absorbed: bool = False  # factors are coded as if there were an intercept
    implied: tuple[Labels, ...] = ()  # terms with no columns that still count when coding others


@dataclass(frozen=True, eq=False)
class Specification:
    response: Node
    equations: dict[str, Equation]
    variables: dict[str, Node]  # those of terms, strata and offsets, by label
    removed: dict[str, Node]  # those that only drop their missing rows
    specials: dict[str, Special]  # those of the variables that are special, by label
    strata: Labels
    offsets: Labels
    cluster: Node | None
    written: str  # the right side, with any `.` spelled out
    warnings: tuple[str, ...]

    def with_role(self, role: str) -> Labels:
        return tuple(label for label, special in self.specials.items() if special.role == role)

    def term_variables(self) -> Labels:
        terms = (term for equation in self.equations.values() for term in equation.terms)
        return tuple(dict.fromkeys(label for term in terms for label in term))


def split_formula(formula: object) -> tuple[Node | None, Node]:
    if not isinstance(formula, str):
        raise SurvkitError(
            f"The formula must be text like {EXAMPLE}, not {type(formula).__name__}."
        )
    match tree := parse(formula):
        case Chain(first=left, links=(("~", right),)):
            return left, right
        case Unary(operator="~", operand=right):
            return None, right
    raise tree.fault(f"A formula has one ~ between its two sides, as in {EXAMPLE}.")


def specify(
    formula: str,
    columns: Iterable[str],
    accepts: Accepts,
    meanings: Mapping[str, Node] | None = None,
) -> Specification:
    """Work out a formula's terms, or recall them. `meanings` replace references such as `df$x`."""
    if meanings:
        specification = work_out(formula, columns, accepts, meanings)
    else:
        specification = recalled(formula, tuple(columns) if "." in formula else (), accepts)
    for message in specification.warnings:
        warn(message)
    return specification


def two_sides(formula: object) -> tuple[Node, Node]:
    response, right = split_formula(formula)
    if response is None:
        raise right.fault(f"The formula needs a response on its left, as in {EXAMPLE}.")
    return response, right


def work_out(
    formula: str,
    columns: Iterable[str],
    accepts: Accepts,
    meanings: Mapping[str, Node] | None = None,
) -> Specification:
    response, right = (substituted(side, meanings or {}) for side in two_sides(formula))
    dot = other_columns(response, right, columns) if "." in right.columns else []
    whole = expand([right], dot)
    calls = find_specials(whole, accepts)
    by_role = defaultdict(list)
    for node, special in calls:
        by_role[special.role].append(node)
    if len(by_role["cluster"]) > 1:
        raise by_role["cluster"][1].fault("A formula can have only one cluster() term.")
    sides = {"main": whole}
    for name, special in accepts.declared.items():
        if special.role == "equation":
            sides[name] = expand_equation([n for n, s in calls if s is special], dot, accepts)
    mentioned = {label: node for side in sides.values() for label, node in side.variables.items()}
    equations = {
        name: equation_of(side, by_role["strata"], accepts) for name, side in sides.items()
    }
    if accepts.intercept == "absorb":
        equations["main"] = replace(equations["main"], intercept=False, absorbed=True)
    specials = {n.label: s for n, s in calls if s.role not in ("equation", "cluster")}
    needed = {label for equation in equations.values() for term in equation.terms for label in term}
    needed.update(specials)
    return Specification(
        response,
        equations,
        variables={label: node for label, node in mentioned.items() if label in needed},
        removed={
            label: node
            for label, node in mentioned.items()
            if label not in needed and not accepts.special_of(node)
        },
        specials=specials,
        strata=tuple(node.label for node in by_role["strata"]),
        offsets=tuple(node.label for node in by_role["offset"]),
        cluster=next(map(sole_argument, by_role["cluster"]), None),
        written=write_terms(whole) if "." in right.columns else right.label,
        warnings=tuple(message for side in sides.values() for message in side.warnings),
    )


recalled = lru_cache(maxsize=64)(work_out)


def other_columns(response: Node, right: Node, columns: Iterable[str]) -> list[Name]:
    """Return what `.` stands for."""
    if not (columns := list(columns)):
        raise right.fault(". stands for the other columns of the data, so it needs data=.")
    own = {response.label, *response.columns}
    return [Name(right.place, name) for name in columns if name not in own]


def find_specials(side: Expansion, accepts: Accepts) -> list[tuple[Node, Special]]:
    """List the special calls in formula order. One that cannot be honoured raises an error."""
    calls = []
    in_terms = {label for term in side.terms for label in term}
    in_interactions = {label for term in side.terms if len(term) > 1 for label in term}
    for label, node in side.variables.items():
        if label in in_terms and (special := accepts.special_of(node)):
            accepts.check_special(special, node)
            if label in in_interactions and special.role != "strata":
                hint = " Put the product inside it: tt(a * b)." if special.name == "tt" else ""
                raise node.fault(f"{special.name}() cannot be part of an interaction.{hint}")
            calls.append((node, special))
    return calls


def expand_equation(calls: list[Node], dot: list[Name], accepts: Accepts) -> Expansion:
    arguments = [sole_argument(call) for call in calls]
    side = expand(
        (a.operand if isinstance(a, Unary) and a.operator == "~" else a for a in arguments), dot
    )
    for node in side.variables.values():
        if special := accepts.special_of(node):
            raise node.fault(
                f"{special.name}() belongs in the main formula, not in {calls[0].label}."
            )
    return side


def equation_of(side: Expansion, strata: list[Node], accepts: Accepts) -> Equation:
    def holds_covariate(term: Labels) -> bool:
        specials = (accepts.special_of(side.variables[label]) for label in term)
        return any(special is None or special.role == "columns" for special in specials)

    terms = [term for term in side.terms if holds_covariate(term)]
    if accepts.strata == "groups":
        implied = [term for term in side.terms if not holds_covariate(term)]
        return Equation(tuple(terms), side.intercept, implied=tuple(implied))
    stratifying = {underlying(node) for node in strata}
    single = [term for term in terms if len(term) == 1]
    repeats = [term for term in single if underlying(side.variables[term[0]]) in stratifying]
    ordered = [
        *(term for term in single if term not in repeats),
        *((node.label,) for node in strata),
        *(term for term in side.terms if len(term) > 1),
    ]
    return Equation(tuple(ordered), side.intercept, implied=tuple(repeats))


def underlying(node: Node) -> str:
    """Name the variable under any wrappers that merely declare it categorical."""
    match node:
        case Call(
            function="strata" | "strat" | "factor" | "as.factor" | "C", arguments=((None, inner),)
        ):
            return underlying(inner)
    return column_name(node) or node.label


def write_terms(side: Expansion) -> str:
    def operand(label: str) -> str:
        return f"({label})" if isinstance(side.variables[label], Chain | Unary) else label

    terms = " + ".join(":".join(map(operand, term)) for term in side.terms)
    if side.intercept:
        return terms or "1"
    return f"{terms} - 1" if terms else "0"


def update_formula(specification: Specification, change: str) -> str:
    """Put the old sides in place of each `.`, and simplify as R's update() does."""
    left, right = split_formula(change)
    if left is not None and left.label != "." and "." in left.columns:
        raise left.fault("On the left of an update, write . alone or the whole new response.")
    response = specification.response if left is None or left.label == "." else left
    earlier = Unary(right.place, "(", parse(specification.written))
    side = expand([right], [earlier])
    for message in side.warnings:
        warn(message)
    return f"{response.label} ~ {write_terms(side)}"
