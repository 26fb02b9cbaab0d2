"""The plot of `contrast`."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survkit.effects.contrasts import COLUMNS, Contrast
from survkit.effects.pairs import as_text, described, is_numeric
from survkit.errors import SurvkitError, listing
from survkit.formula.values import Factor
from survkit.output import journal
from survkit.output.report import percent
from survkit.plots import canvas, styles
from survkit.tables.names import Names

_MOST_POINTS = 8
_MOST_CURVES = 28
_MARKERS = "osD^v"
_SERIES = "contrast"  # the gid by which a later call finds what is already drawn


def draw_contrast(
    result: Contrast,
    *,
    ax: Any = None,
    conf: bool = True,
    labels: Mapping[str, str] | None = None,
    label: str | None = None,
) -> Any:
    """Draw the estimates against what varies: as curves with bands, or as points with bars."""
    names = _names(result, labels)
    table, keys = result.table.copy(), result.table.drop(columns=COLUMNS)
    if result.is_ratio and result.fit.infinite:  # such a value is only where the search stopped
        table.loc[table["std_error"].isna(), "estimate"] = np.nan
    across, apart = _roles(result, keys)
    groups = _captions(keys[apart], names)
    if groups.nunique() > _MOST_CURVES:
        raise SurvkitError(
            f"This plot would have {groups.nunique():,} curves, and the limit is {_MOST_CURVES}."
            f" Give contrast() fewer values of {listing(apart)}."
        )
    measured = across is not None and _is_measured(result, across)
    as_curves = measured and keys[across].nunique() > _MOST_POINTS
    ax, conf = canvas.axes(ax), conf and bool(table["conf_low"].notna().any())
    drawn = len(_series(ax))
    x = keys[across].to_numpy(float) if measured else _places(ax, result, keys, across, names)
    if measured and not as_curves:
        _tick_each(ax, np.unique(x))
    elif measured:
        ax.locator_params(axis="x", steps=[1, 2, 5, 10])
    crowd = sum(np.isin(x, line.get_xdata()).any() for line in _series(ax))
    for k, (caption, part) in enumerate(table.assign(_x=x).groupby(groups, sort=False)):
        # Bars that share a place stand a few points apart.
        shift = None if as_curves else 7.0 * (k + crowd - (groups.nunique() - 1) / 2)
        line = _draw_series(ax, part.sort_values("_x"), k + drawn, conf, shift)
        line.set_label(", ".join(filter(None, [label, str(caption)])) or "_nolegend_")
    if len(table) <= _MOST_POINTS and not (measured or apart or drawn or label):
        _print_estimates(ax, result, table, x, conf)
    if named := [line for line in _series(ax) if line.get_label() != "_nolegend_"]:
        canvas.legend(ax, named, [line.get_label() for line in named])
    _finish(ax, result, names, across, conf)
    # Contrasts that share the Axes may have different references.
    stated = ax.get_title("left").splitlines() if drawn else []
    lines = dict.fromkeys([*stated, *_comparison(result, names, across).splitlines()])
    ax.set_title("\n".join(lines), loc="left", fontsize="medium", **canvas.PLAIN)
    return ax


def _names(result: Contrast, labels: Mapping[str, str] | None) -> dict[str, str]:
    """Return what each variable is called on the figure."""
    known, pairs = Names(labels), result._pairs
    names = known.of_settings(pairs.a, pairs.b, result.table.drop(columns=COLUMNS))
    known.check(*result.fit._schema.memory.types, *result.table.columns)
    for name in pairs.names:
        names.setdefault(f"{name}_reference", f"reference {names.get(name, name)}")
    return names


def _is_measured(result: Contrast, name: str) -> bool:
    """Tell a quantity from a factor, whose levels may well be numbers."""
    column, schema = result.table[name], result.fit._schema
    if name not in result.varying:
        return True
    return is_numeric(column) and not any(
        set(map(as_text, column)) <= set(value.levels)
        for label, value in schema.fitted.items()
        if isinstance(value, Factor) and name in schema.sources([label])
    )


def _roles(result: Contrast, keys: pd.DataFrame) -> tuple[str | None, list[str]]:
    """Choose the column that runs across the plot, and those that tell its curves apart."""
    counts = {str(name): column.nunique() for name, column in keys.items()}
    varying = [name for name, count in counts.items() if count > 1]
    if not varying:
        return None, []
    across = max(varying, key=lambda n: (_is_measured(result, n), counts[n], n == "time"))
    if len(keys.drop_duplicates()) == counts[across]:  # the others only go along with it
        return across, []
    others = [name for name in varying if name != across]
    # One that follows the horizontal variable, as a moving reference does, makes no new curve.
    free = keys.groupby(across, observed=True)[others].nunique().max() > 1
    return across, [name for name in others if free[name]]


def _captions(keys: pd.DataFrame, names: Mapping[str, str]) -> "pd.Series[str]":
    rows = [described(keys.iloc[[k]], names) for k in range(len(keys))] if keys.size else ""
    return pd.Series(rows, index=keys.index)


def _places(
    ax: Any, result: Contrast, keys: pd.DataFrame, across: str | None, names: Mapping[str, str]
) -> Any:
    """Give each level a tick, after any that an earlier contrast has put there."""
    if across is None:
        pairs = result._pairs
        changed = pairs.a[[name for name in pairs.names if name in pairs.changed]]
        texts = [described(changed, names)] * len(keys)
    else:
        texts = [names.get(f"{across}={text}", text) for text in map(as_text, keys[across])]
    texts = [" ".join(text.split()) for text in texts]
    earlier = [" ".join(tick.get_text().split()) for tick in ax.get_xticklabels() if _series(ax)]
    levels = list(dict.fromkeys([*earlier, *texts]))
    crowded = len(levels) * min(max(map(len, levels)), 18) > 72
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ticks = [canvas.wrapped(level, 28 if crowded else 18, lines=None) for level in levels]
    ax.set_xticks(range(len(levels)), ticks, **slant, **canvas.PLAIN)
    ax.set_xlim(-0.6, len(levels) - 0.4)
    return pd.Index(levels).get_indexer(pd.Index(texts))


def _tick_each(ax: Any, values: Any) -> None:
    """Put a tick under each of a few points, if they are far enough apart."""
    ax.margins(x=0.12)
    if np.diff(values).min() > np.ptp(values) / 12 and not _series(ax):
        ax.set_xticks(values, [as_text(each) for each in values])


def _series(ax: Any) -> list[Any]:
    return [line for line in ax.lines if line.get_gid() == _SERIES]


def _draw_series(ax: Any, part: pd.DataFrame, number: int, conf: bool, shift: float | None) -> Any:
    """Draw one curve, or with a `shift` its points."""
    from matplotlib.transforms import offset_copy

    colour, dashes = canvas.colour(number), styles.dashes()
    x, estimate, low, high = part[["_x", "estimate", "conf_low", "conf_high"]].to_numpy(float).T
    if shift is None:
        look = {"color": colour, "linestyle": dashes[number % len(dashes)], "linewidth": 1.6}
        if conf:
            canvas.band(ax, x, low, high, colour)
        return ax.plot(x, estimate, gid=_SERIES, **look)[0]
    marker = _MARKERS[number % len(_MARKERS)]
    points = ax.plot(x, estimate, marker, color=colour, markersize=5.5, gid=_SERIES)[0]
    bars = [ax.vlines(x, low, high, colour, linewidth=1.4)] if conf else []
    for artist in [points, *bars] if shift else []:
        artist.set_transform(offset_copy(ax.transData, ax.figure, x=shift, units="points"))
    return points


def _print_estimates(ax: Any, result: Contrast, table: pd.DataFrame, x: Any, conf: bool) -> None:
    """Write each estimate, with its confidence interval, above its bar."""
    values = table[["estimate", "std_error", "conf_low", "conf_high"]].to_numpy()
    places = 3 if result.type in ("survival", "cif") else 2
    show = journal.ratio if result.is_ratio else lambda value: journal.fixed(value, places)
    null = float(result.is_ratio)
    for place, (estimate, error, low, high) in zip(x, values, strict=True):
        barred = conf and error > 0
        text = journal.with_interval((estimate, low, high), show) if barred else show(estimate)
        is_reference = error == 0 and estimate == null
        ax.annotate(
            "Reference" if is_reference else text.replace(" (", "\n("),
            (place, high if barred else np.nan_to_num(estimate, nan=null)),
            (0, 6),
            textcoords="offset points",
            ha="center",
            fontsize="small" if len(x) < 6 else "xx-small",
        )
    ax.margins(y=0.2)


def _finish(
    ax: Any, result: Contrast, names: Mapping[str, str], across: str | None, conf: bool
) -> None:
    """Scale and name the axes."""
    null = float(result.is_ratio)
    ax.axhline(null, color=canvas.ink(0.55), linewidth=0.8, linestyle=":", zorder=0)
    ax.update_datalim([(0, null)], updatex=False)
    if result.is_ratio:
        ax.set_yscale("log")
    ax.autoscale_view(scalex=False)
    if result.is_ratio:
        canvas.plain_log_ticks(ax.yaxis, *ax.get_ylim())
    on_time = across == "time" and across not in result.varying
    default = result.fit._response.time_label if on_time else across or ""
    canvas.label(ax, names.get(across or "", default), "")
    gap = " " if len(result.title) < 30 else "\n"
    ax.set_ylabel(result.title + f"{gap}({percent(result.level)} CI)" * conf, **canvas.PLAIN)


def _comparison(result: Contrast, names: Mapping[str, str], across: str | None) -> str:
    """State the reference, and whatever else is fixed."""
    pairs, table = result._pairs, result.table
    changed = [name for name in pairs.names if name in pairs.changed]
    steady = [name for name in pairs.names if pairs.a[name].nunique() == 1]
    ours = described(pairs.a[[name for name in changed if name in steady]], names)
    theirs = described(pairs.b[changed or pairs.names], names)
    held = pairs.a[[name for name in steady if name not in changed]]
    if "time" in table and "time" not in result.varying and table["time"].nunique() == 1:
        held = held.assign(time=table["time"].iloc[0])
    text = f"{ours} versus {theirs}" if ours and across else f"Reference: {theirs}"
    details = [f"cause {result.facts['Cause']}"] if "Cause" in result.facts else []
    details += [f"at {described(held, names)}"] * bool(held.size)
    return textwrap.fill(text + f" ({', '.join(details)})" * bool(details), 68)
