"""The options that set a plot's time axis, and whether it is in percent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from survkit.errors import SurvkitError, check_flag
from survkit.frame.arguments import as_time, as_times
from survkit.plots import canvas

# The ranges of the divisors that name their own unit.
_UNITS = (("years", 365, 365.25), ("years", 12, 12), ("months", 30.4, 30.5), ("weeks", 7, 7))
_WORDS = ("time", "days", "weeks", "months", "years")


@dataclass(frozen=True)
class Scales:
    """`unit` divides the data's times, and `limits` and `ticks` are in the unit that results."""

    unit: float
    limits: tuple[float | None, float | None] | None
    ticks: tuple[float, ...] | None
    percent: bool

    @classmethod
    def read(cls, xscale: Any, xlim: Any, xticks: Any, percent: Any = False) -> "Scales":
        """Check the options."""
        unit = 1.0 if xscale is None else _unit(xscale)
        ticks = None if xticks is None else tuple(np.unique(as_times(xticks, "xticks")))
        limits = None if xlim is None else _limits(xlim)
        return cls(unit, limits, ticks, check_flag("percent", percent))

    def time_label(self, written: str, log: bool = False) -> str:
        """Name the time axis, given the expression that the times came from."""
        units = [name for name, least, most in _UNITS if least <= self.unit <= most]
        name = written.capitalize() if written in _WORDS else written
        if units or written.startswith("Time ("):  # the latter names the two ends of an interval
            name = "Time"
        if self.unit != 1 and not units:
            name = f"{f'({name})' if ' ' in name else name} / {self.unit:g}"
        remarks = ", ".join(units + ["log scale"] * log)
        return f"{name} ({remarks})" if remarks else name

    def require_fitting(self, probability: bool, log_time: bool) -> None:
        """Raise an error for percent of what is no probability, or a log axis that reaches 0."""
        if self.percent and not probability:
            raise SurvkitError('percent= goes with a probability: kind="survival" or "failure".')
        ends = [end for end in (*(self.limits or ()), *(self.ticks or ())) if end is not None]
        if log_time and min(ends, default=1) <= 0:
            raise SurvkitError("On a log time axis, the limits and ticks must be positive.")

    def apply(self, ax: Any) -> None:
        """Set what was asked for, and leave the rest as it is."""
        from matplotlib.ticker import FuncFormatter

        if self.ticks is not None:
            ax.set_xticks(self.ticks)
        if self.limits is not None:
            ax.set_xlim(self.limits)
        if self.ticks is not None:
            ax.xaxis.set_major_formatter(FuncFormatter(canvas.plain_number))
        elif self.limits is not None and ax.get_xscale() == "log":
            canvas.plain_log_ticks(ax.xaxis, *ax.get_xlim())
        if self.percent:
            ax.yaxis.set_major_formatter(FuncFormatter(as_percent))


def as_percent(value: float, _position: Any) -> str:
    """Label a tick in percent."""
    return canvas.plain_number(100 * value) + "%"


def _unit(xscale: Any) -> float:
    if (unit := as_time(xscale, "xscale")) <= 0:
        raise SurvkitError("xscale= divides the times, so it must be positive, such as 365.25.")
    return unit


def _limits(xlim: Any) -> tuple[float | None, float | None]:
    ends = list(xlim) if np.iterable(xlim) else []
    if len(ends) == 2:
        low, high = (None if end is None else as_time(end, "xlim") for end in ends)
        if low is None or high is None or low < high:
            return low, high
    raise SurvkitError(f"xlim= must be two times in order, such as (0, 5), not {xlim!r:.40}.")
