"""The stateful transforms of formulaic and patsy, behind one interface that can be pickled."""

from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

State = dict[str, Any]


class Transform(ABC):
    """A function that learns a state from the fitted data, and uses it on any data."""

    @abstractmethod
    def learn(self, /, *args: Any, **kwargs: Any) -> State: ...

    @abstractmethod
    def __call__(self, state: State, /, *args: Any, **kwargs: Any) -> Any: ...


@dataclass(frozen=True)
class PatsyTransform(Transform):
    """Works from the class and its instance's attributes, since nothing else of patsy's pickles."""

    kind: Any

    def learn(self, /, *args: Any, **kwargs: Any) -> State:
        instance = self.kind()
        instance.memorize_chunk(*args, **kwargs)
        instance.memorize_finish()
        return dict(vars(instance))

    def __call__(self, state: State, /, *args: Any, **kwargs: Any) -> Any:
        instance = self.kind()
        instance.__dict__ = deepcopy(state)
        return instance.transform(*args, **kwargs)


@dataclass(frozen=True)
class FormulaicTransform(Transform):
    """Holds the function, or for formulaic's own its name, since some of those do not pickle."""

    source: Any

    def learn(self, /, *args: Any, **kwargs: Any) -> State:
        state: State = {}
        self._function()(*args, **kwargs, _state=state)
        return state

    def __call__(self, state: State, /, *args: Any, **kwargs: Any) -> Any:
        return self._function()(*args, **kwargs, _state=deepcopy(state))

    def _function(self) -> Any:
        return _formulaic_transforms()[self.source] if isinstance(self.source, str) else self.source


def picklable(item: Any) -> Any:
    """Return a stateful transform as a `Transform`, and anything else as it is."""
    if not callable(item):
        return item
    if kind := getattr(item, "__patsy_stateful_transform__", None):
        return PatsyTransform(kind)
    if getattr(item, "__is_stateful_transform__", False):
        names = (name for name, each in _formulaic_transforms().items() if each is item)
        return FormulaicTransform(next(names, item))
    return item


def _formulaic_transforms() -> dict[str, Any]:
    from formulaic.transforms import TRANSFORMS  # slow to import

    return dict(TRANSFORMS)
