"""The functions that formulas may call. Nothing outside this table or `env` can be reached."""

from survkit.formula.functions import bases, coding, elementwise, factors, rms, summaries, vectors

FUNCTIONS = {
    **elementwise.LIBRARY,
    **summaries.LIBRARY,
    **vectors.LIBRARY,
    **factors.LIBRARY,
    **coding.LIBRARY,
    **bases.LIBRARY,
    **rms.LIBRARY,
}
