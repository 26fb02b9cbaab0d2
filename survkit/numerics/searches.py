"""What surrounds any search that may be long: its threads, and one count of its passes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from survkit.numerics.progress import progress
from survkit.numerics.threads import borrowed_threads, narrow_rows

_advance: ContextVar[Callable[[int], None] | None] = ContextVar("advance", default=None)


@contextmanager
def searching(rows: int, columns: int = 0) -> Iterator[None]:
    """Surround the whole of a fit, so that many short climbs add up to one progress bar."""
    with borrowed_threads(narrow_rows(rows, columns)), progress("fitting", "passes") as advance:
        token = _advance.set(_advance.get() or advance)
        try:
            yield
        finally:
            _advance.reset(token)


def count_pass() -> None:
    """Note one more pass over the rows."""
    if advance := _advance.get():
        advance(1)
