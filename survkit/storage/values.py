"""The types of variables, the contrasts of factors, and constants."""

import datetime
import zoneinfo
from dataclasses import replace
from typing import Any

import numpy as np

from survkit.formula.contrasts import Contrast, CustomContrast
from survkit.formula.values import NO_ROWS, Basis, Categories, Dates, Logical, Numbers, Value
from survkit.storage.records import Json, Record, cannot_save, written

_SCHEMES = {
    "treatment": "treatment",
    "sum": "sum",
    "helmert": "helmert",
    "polynomial": "poly",
    "successive differences": "sdif",
}
_DAY = 86_400


def write_type(value: Value) -> Json:
    """Describe a variable, with none of its values."""
    if isinstance(value, Categories):
        return {"type": "text"} if value.text else {"type": "factor", **write_levels(value)}
    if isinstance(value, Basis):
        return {"type": "matrix", "columns": list(value.suffixes)}
    if isinstance(value, Dates):
        return {"type": "date", "time_zone": _write_zone(value.zone)}
    if isinstance(value, Logical):
        return {"type": "logical"}
    return {"type": "number", "single_precision": value.single}


def read_type(record: Record) -> Value:
    """Return a variable of this type, with no rows."""
    match record.choice("type", ("text", "factor", "matrix", "date", "logical", "number")):
        case "text":
            return Categories(NO_ROWS, (), text=True)
        case "factor":
            return read_levels(record)
        case "matrix":
            if not (names := record.texts("columns", distinct=False)):
                raise record.fault("columns", "is empty")
            return Basis(np.empty((0, len(names))), names=names)
        case "date":
            return Dates(np.empty(0), zone=_read_zone(record))
        case "logical":
            return Logical(np.empty(0))
    return Numbers(np.empty(0), record.flag("single_precision"))


def write_levels(factor: Categories) -> Json:
    return {"levels": list(factor.levels), "ordered": factor.ordered}


def read_levels(record: Record) -> Categories:
    return Categories(NO_ROWS, record.texts("levels"), ordered=record.flag("ordered"))


def write_value(value: Value) -> Json:
    """Describe a constant, or a summary of the data."""
    if isinstance(value, Categories):
        return write_type(value) | {"values": write_codes(value.codes, value.levels)}
    if value.exact is not None:
        raise cannot_save("it holds whole numbers that are long enough to be identifiers.")
    return write_type(value) | {"values": written(value.values)}


def read_value(record: Record) -> Value:
    value = read_type(record)
    if not isinstance(value, Categories):
        shape = value.values.shape[1:]
        return replace(value, values=record.numbers("values", None, *shape, allowed="any"))
    if value.text and isinstance(labels := record.raw("values"), list):
        value = replace(value, levels=tuple(dict.fromkeys(x for x in labels if isinstance(x, str))))
    return replace(value, codes=read_codes(record, "values", value.levels))


def write_codes(codes: Any, levels: tuple[str, ...]) -> list[str | None]:
    return [None if code < 0 else levels[code] for code in codes]


def read_codes(record: Record, key: str, levels: tuple[str, ...]) -> Any:
    """Read a list of levels as their positions, with -1 for null."""
    labels, codes = record.raw(key), {None: -1} | {level: k for k, level in enumerate(levels)}
    if not isinstance(labels, list) or not all(
        isinstance(each, str | None) and each in codes for each in labels
    ):
        raise record.fault(key, "must be a list of the levels")
    return np.array([codes[each] for each in labels], dtype=np.intp)


def write_contrast(contrast: Contrast) -> Json:
    if isinstance(contrast, CustomContrast):
        return {"kind": "matrix", "columns": list(contrast.names), "rows": written(contrast.rows)}
    kind = next(name for name, scheme in _SCHEMES.items() if scheme == contrast.scheme)
    return {"kind": kind, "reference": contrast.reference, "named_by_position": contrast.numbered}


def read_contrast(record: Record, levels: tuple[str, ...]) -> Contrast:
    if (kind := record.choice("kind", [*_SCHEMES, "matrix"])) == "matrix":
        names = record.texts("columns", len(levels) - 1, distinct=False)
        rows = record.numbers("rows", len(levels), len(names)).tolist()
        return CustomContrast("custom", rows=tuple(map(tuple, rows)), names=names)
    reference = record.choice("reference", levels) if record.has("reference") else None
    return Contrast(_SCHEMES[kind], reference, record.flag("named_by_position"))


def _write_zone(zone: Any) -> str | float | None:
    """Return a time zone's name, or else its fixed offset from UTC in seconds."""
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if (offset := zone.utcoffset(None)) is None:
        raise cannot_save(f"the time zone {zone} has no name. Give one such as 'Europe/Paris'.")
    return float(offset.total_seconds())


def _read_zone(record: Record) -> Any:
    if not record.has("time_zone"):
        return None
    if not isinstance(name := record.raw("time_zone"), str):
        seconds = record.whole("time_zone", 1 - _DAY, _DAY - 1)
        return datetime.timezone(datetime.timedelta(seconds=seconds))
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise record.fault("time_zone", f"is {name!r:.40}, which is not known here") from None
