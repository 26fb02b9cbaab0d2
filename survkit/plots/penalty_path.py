"""The plots of `coxnet`: the coefficients and the cross-validated deviance, against the penalty."""

from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats
from survkit.errors import SurvkitError, choose
from survkit.models.cox.net.fitted import CoxnetFit
from survkit.models.cox.net.sample import Sample
from survkit.plots import canvas

_MOST_NAMED, _MOST_DRAWN, _COUNTS = 6, 500, 7


def draw_path(fit: CoxnetFit, ax: Any = None, term: Any = None) -> Any:
    """Draw each coefficient per standard deviation, naming the largest or those of some terms."""
    scale = Sample.of(fit.frame, fit.model.ties).standardised()[1]
    path = fit.path * scale
    # Largest first: at the fit's penalty, and among the zeros there, at the end of the path.
    order = np.lexsort((-path.iloc[-1].abs(), -abs(fit.estimate * scale)))
    ranked = path.columns[order[path.any().to_numpy()[order]]]
    named = list(ranked[:_MOST_NAMED]) if term is None else _coefficients_of(fit, term)
    ax = canvas.axes(ax, 7.2)
    others = path[ranked[:_MOST_DRAWN].difference(named)]
    ax.plot(path.index, others.to_numpy(), color=canvas.ink(0.25), linewidth=0.7, gid="other")
    handles = [
        ax.plot(path.index, path[name].to_numpy(), color=canvas.colour(k), gid="path")[0]
        for k, name in enumerate(named)
    ]
    if fit.penalty:
        handles.append(_mark(ax, fit.penalty, "--"))
        named.append(f"Penalty {fit.penalty:.3g}")
    canvas.level_line(ax, 0)
    _penalty_axes(ax, path, "Coefficient per standard deviation")
    canvas.legend(ax, handles, named)
    return ax


def draw_cv(fit: CoxnetFit, ax: Any = None) -> Any:
    """Draw the deviance with one standard error on each side, and the penalties of both rules."""
    if (found := fit._validation) is None:
        raise SurvkitError('This penalty was given. To cross-validate, fit with penalty="min".')
    ax, penalties, colour = canvas.axes(ax), found.path.penalties, canvas.colour(0)
    low, high = found.deviance - found.std_error, found.deviance + found.std_error
    canvas.band(ax, penalties, low, high, colour)
    (line,) = ax.plot(penalties, found.deviance, ".-", color=colour, markersize=4, gid="deviance")
    handles, names = [line], ["Mean \u00b1 1 standard error"]
    for rule, style in (("min", "--"), ("1se", ":")):
        penalty = penalties[found.choice(rule)]
        handles.append(_mark(ax, penalty, style))
        names.append(f"{rule}: {penalty:.3g}" + " (chosen)" * (rule == fit.options["penalty"]))
    _penalty_axes(ax, fit.path, "Cross-validated deviance")
    _leave_out_overfit(ax, low, high)
    canvas.legend(ax, handles, names).set_frame_on(True)
    return ax


def _coefficients_of(fit: CoxnetFit, term: Any) -> list[str]:
    known: dict[str, tuple[str, ...]] = {name: (name,) for name in fit.names}
    known |= {each.label: fit.names[each.columns] for each in fit.design.terms}
    wanted = [term] if isinstance(term, str) else term
    return [name for each in wanted for name in known[choose("term", each, known)]]


def _mark(ax: Any, penalty: float, style: str) -> Any:
    return ax.axvline(penalty, color=canvas.ink(0.7), linewidth=1, linestyle=style, gid="penalty")


def _leave_out_overfit(ax: Any, low: Floats, high: Floats) -> None:
    """Keep the minimum visible when the deviance soars at the smallest penalties."""
    bottom = np.nanmin(low)
    if bottom < (top := high[0] + 2 * (high[0] - bottom)) < np.nanmax(high):
        ax.set_ylim(bottom - 0.05 * (top - bottom), top)


def _penalty_axes(ax: Any, path: pd.DataFrame, name: str) -> None:
    """Put the penalty on a log scale, with the number of non-zero coefficients along the top."""
    ax.set_xscale("log")
    canvas.plain_log_ticks(ax.xaxis, *ax.get_xlim())
    canvas.label(ax, "Penalty", name)
    shown = path.iloc[np.unique(np.linspace(0, len(path) - 1, _COUNTS).astype(int))]
    top = ax.secondary_xaxis("top")
    top.set_xticks(shown.index, [f"{count:,}" for count in np.count_nonzero(shown, axis=1)])
    top.set_xticks([], minor=True)
    top.set_xlabel("Non-zero coefficients")
