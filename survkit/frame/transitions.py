"""The states of a multi-state model, and the transitions between them."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError, listing, suggest
from survkit.formula.labels import level_label

EVENT_FREE = "(s0)"


@dataclass(frozen=True)
class Transitions:
    """The `pairs` of an origin and a destination, as positions among the `states`.

    They are in R's order: by destination, and then by origin.
    """

    states: tuple[str, ...]
    pairs: tuple[tuple[int, int], ...]

    @classmethod
    def among_causes(cls, causes: tuple[str, ...], start: str = EVENT_FREE) -> Self:
        """Return those of competing risks."""
        if start in causes:
            raise SurvkitError(f"{start!r} names the event-free state, so rename that cause.")
        return cls((start, *causes), tuple((0, k + 1) for k in range(len(causes))))

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def competing(self) -> bool:
        """Whether these are competing risks: one transition from the first state to each other."""
        return self.pairs == tuple((0, k) for k in range(1, len(self.states)))

    @cached_property
    def origins(self) -> Ints:
        """The state that each transition leaves."""
        return np.array([origin for origin, _ in self.pairs], dtype=np.intp)

    @cached_property
    def destinations(self) -> Ints:
        """The state that each enters."""
        return np.array([destination for _, destination in self.pairs], dtype=np.intp)

    @cached_property
    def flows(self) -> Floats:
        """What each transition (a column) adds to each state (a row), for a unit that moves."""
        identity = np.eye(len(self.states))
        return np.asarray(identity[:, self.destinations] - identity[:, self.origins])

    @property
    def labels(self) -> tuple[str, ...]:
        """R's names, such as "1:2", in which the states count from 1."""
        return tuple(f"{origin + 1}:{destination + 1}" for origin, destination in self.pairs)

    @property
    def descriptions(self) -> tuple[str, ...]:
        """The same in words, such as "well to ill"."""
        return tuple(f"{self.states[a]} to {self.states[b]}" for a, b in self.pairs)

    @property
    def legend(self) -> str:
        """The states with their numbers."""
        return ", ".join(f"{k} = {name}" for k, name in enumerate(self.states, start=1))

    def state(self, name: Any) -> int:
        """Return the position of the state that the option `state` names."""
        choices = listing(list(map(repr, self.states)), 12)
        if name is None:
            raise SurvkitError(f"Say which state is meant, with state=. The states are {choices}.")
        label = level_label(float(name)) if isinstance(name, Real) else name
        if not isinstance(label, str) or label not in self.states:
            raise SurvkitError(
                f"state={name!r} is not one of the states, {choices}."
                f"{suggest(str(label), self.states)}"
            )
        return self.states.index(label)

    def find(self, name: Any) -> int:
        """Return the position of a transition, given as "1:2" or as a pair of states' names."""
        if isinstance(name, tuple | list) and len(name) == 2:
            name = ":".join(str(self.state(each) + 1) for each in name)
        if isinstance(name, str) and (label := name.replace(" ", "")) in self.labels:
            return self.labels.index(label)
        if name is None and len(self) == 1:
            return 0
        pairs = zip(self.labels, self.descriptions, strict=True)
        choices = listing([f"{label!r} ({words})" for label, words in pairs], 12)
        if name is None:
            raise SurvkitError(f"Say which transition is meant, with transition=: {choices}.")
        raise SurvkitError(f"transition={name!r} is not one of those in the data: {choices}.")
