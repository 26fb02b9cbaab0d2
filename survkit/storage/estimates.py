"""The coefficients with their covariance, the reference row, and what aliasing rules out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.curves.aliasing import Aliasing
from survkit.curves.predictor import Reference
from survkit.effects.estimability import parts_of, relations_of
from survkit.estimation.firth_fit import Firth
from survkit.estimation.fit import Fit
from survkit.estimation.model import Model
from survkit.frame.rows import Schema
from survkit.inference.covariance import Covariance
from survkit.models.multistate.fitted import MultiStateFit
from survkit.storage.records import Json, Record, written

Relations = tuple[list[Aliasing], Aliasing | None]
PROFILED = ["statistic", "p_value", "conf_low", "conf_high"]
_PROFILED_LEVELS = (0.9, 0.95, 0.99)


@dataclass(frozen=True, eq=False)
class StoredEstimates:
    """The estimates, factors of their covariances, and the directions in which they diverge."""

    names: tuple[str, ...]
    estimate: Floats
    root: Floats
    model_root: Floats
    infinite: tuple[str, ...]
    directions: Floats
    robust: bool
    profiles: Mapping[float, Floats]  # for Firth's penalty, the `PROFILED` columns by level

    @property
    def covariance(self) -> Covariance:
        return Covariance(self.root, self.directions)

    def take(self, part: Ints, names: tuple[str, ...]) -> "StoredEstimates":
        """Return some of them, under other names."""
        pairs = zip([self.names[k] for k in part], names, strict=True)
        infinite = tuple(new for old, new in pairs if old in self.infinite)
        arrays = self.estimate[part], self.root[part], self.model_root[part]
        profiles = {level: table[part] for level, table in self.profiles.items()}
        return StoredEstimates(
            names, *arrays, infinite, self.directions[part], self.robust, profiles
        )


def write_estimates(fit: Fit) -> Json:
    return {
        "names": list(fit.names),
        "estimates": written(fit.estimate),
        "covariance_factor": written(fit.covariance_root),
        "robust_covariance_factor": written(fit.root) if fit.robust else None,
        "infinite": list(fit.infinite),
        "infinite_directions": written(fit._covariance.infinite.T),
        "profiles": [
            {"level": level, "table": written(fit._coefficients(level)[PROFILED].to_numpy())}
            for level in _PROFILED_LEVELS
            if isinstance(fit, Firth)
        ],
    }


def read_estimates(record: Record, names: Sequence[str]) -> StoredEstimates:
    """Read the coefficients, which must be those that the formula gives."""
    if record.texts("names", distinct=False) != tuple(names):
        raise record.fault("names", "are not the columns that the formula gives")
    count, infinite = len(names), record.texts("infinite")
    estimate = record.numbers("estimates", count, allowed="any")
    if np.isinf(estimate).any() or not set(infinite) <= set(names):
        raise record.fault("estimates", "must be finite or null, and match those marked infinite")
    estimate.flags.writeable = False
    root = model_root = record.numbers("covariance_factor", count, None, allowed="any")
    if robust := record.has("robust_covariance_factor"):
        root = record.numbers("robust_covariance_factor", count, None, allowed="any")
    directions = record.numbers("infinite_directions", None, count).T
    profiles = {
        each.number("level", "positive"): each.numbers("table", count, 4, allowed="any")
        for each in record.records("profiles")
    }
    return StoredEstimates(
        tuple(names), estimate, root, model_root, infinite, directions, robust, profiles
    )


def write_reference(reference: Reference, strata: bool) -> Json:
    by_stratum = reference.by_stratum if strata else None
    return {
        "means": written(reference.means),
        "means_by_stratum": None if by_stratum is None else written(by_stratum),
        "offset": reference.offset,
        "other_equations": [{"name": k, "means": written(v)} for k, v in reference.further.items()],
    }


def read_reference(record: Record, schema: Schema) -> Reference:
    widths = {name: len(design.names) for name, design in schema.designs.items()}
    width, others, by_stratum = widths.pop("main"), record.named("other_equations"), None
    if others.keys() != widths.keys():
        raise record.fault("other_equations", "does not match the family")
    if record.has("means_by_stratum") or schema.strata:
        by_stratum = record.numbers("means_by_stratum", len(schema.strata or ()), width)
    further = {name: others[name].numbers("means", widths[name]) for name in widths}
    return Reference(record.numbers("means", width), by_stratum, record.number("offset"), further)


def write_aliasing(fit: Fit, strata: bool) -> list[Json]:
    """Describe the linear relations among the columns of each cause with an aliased coefficient."""
    return [
        {
            "cause": cause,
            "among_rows": [_write_relations(x) for x in among_rows if strata or x.origins is None],
            "among_differences": _write_relations(relations_of(part)),
        }
        for cause, part, among_rows in _aliased_parts(fit)
    ]


def _aliased_parts(fit: Fit) -> Iterator[tuple[int, Model, Sequence[Aliasing]]]:
    if isinstance(fit, MultiStateFit):
        for k, relations in fit._relations.items():
            yield k + 1, parts_of(fit)[k], relations
    elif not fit.estimated.all():
        yield 1, fit, fit._predictor(se=False).aliasing


def read_aliasing(
    file: Record, schema: Schema, estimate: Floats, width: int, cause: int = 1
) -> Relations:
    """Return a cause's relations among rows, and among differences in its `width` main columns."""
    own = [each for each in file.records("aliasing") if each.number("cause") == cause]
    if np.isnan(estimate).any() != bool(own):
        raise file.fault("aliasing", "does not match the estimates that are null")
    if not own:
        return [], None
    rows = [_read_relations(each, schema) for each in own[0].records("among_rows")]
    return rows, _read_relations(own[0].record("among_differences"), schema, width)


def _write_relations(aliasing: Aliasing) -> Json:
    return {
        "equation": aliasing.equation,
        "centre": written(aliasing.centre),
        "scale": written(aliasing.scale),
        "relations": written(aliasing.relations.T),
        "means_by_stratum": None if aliasing.origins is None else written(aliasing.origins),
    }


def _read_relations(record: Record, schema: Schema, width: int | None = None) -> Aliasing:
    equation, origins = record.choice("equation", schema.designs), None
    width = len(schema.designs[equation].names) if width is None else width
    if record.has("means_by_stratum"):
        origins = record.numbers("means_by_stratum", len(schema.strata or ()), width)
    centre, scale = (
        record.numbers("centre", width),
        record.numbers("scale", width, allowed="positive"),
    )
    return Aliasing(equation, centre, scale, record.numbers("relations", None, width).T, origins)
