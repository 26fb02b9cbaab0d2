"""The course of each arrow between the boxes of a diagram, and the place of its count."""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.plots.state_layout import anchors

# Lengths are in font sizes.
_ALONG = np.linspace(0, 1, 400)[:, None]
_GAP, _CLEARANCE, _HEAD, _LOOP = 0.2, 0.7, 0.7, 2.3
_BOWS = np.arange(0, 12.1, 1.5)


@dataclass(frozen=True)
class Arrow:
    """The `points` from one box to another, and the centre and half-size of its count."""

    points: Floats
    place: Floats
    half: Floats

    @property
    def shaft(self) -> Floats:
        """The line, which breaks for the count and stops within the head."""
        hidden = within(self.points, self.place, self.half) | (self._from_tip < _HEAD / 2)
        return np.where(hidden[:, None], np.nan, self.points)

    @property
    def head(self) -> Floats:
        """The corners of the arrowhead."""
        tip = self.points[-1]
        back = self.points[np.flatnonzero(self._from_tip >= _HEAD)[-1]] - tip
        back *= _HEAD / np.hypot(*back)
        return np.array([tip, *(tip + back + side * _left_of(back) for side in (-0.36, 0.36))])

    @property
    def _from_tip(self) -> Floats:
        return np.asarray(np.hypot(*(self.points - self.points[-1]).T))


def within(points: Floats, centres: Floats, half: Floats) -> Bools:
    """Mark the points that lie in any of some boxes."""
    offsets = abs(points[:, None] - centres.reshape(-1, 2))
    return np.asarray(np.any(np.all(offsets < half, axis=2), axis=1))


def route(centres: Floats, half: Floats, pairs: Ints, count_half: Floats) -> list[Arrow]:
    """Return each pair's arrow, as straight as the boxes and the other arrows allow."""
    courses: dict[int, Floats] = {}
    listed = pairs.tolist()
    for k in np.argsort(pairs[:, 0] == pairs[:, 1], kind="stable").tolist():  # loops last
        a, b = listed[k]
        drawn = np.vstack([np.empty((0, 2)), *courses.values()])
        if a == b:
            choices = _loops(centres[a], half, count_half)
            costs = [within(drawn, each[::20], count_half).sum() for each in choices]
        else:
            choices = _bows(centres[a], centres[b], half, count_half * ([b, a] in listed))
            others = np.delete(centres, [a, b], axis=0)
            costs = [within(each, others, half + _CLEARANCE).sum() for each in choices]
        course = choices[np.argmin(costs)]
        courses[k] = course[~within(course, centres[[a, b]], half + _GAP)]
    arrows: list[Arrow] = []
    for k in range(len(pairs)):
        rest = np.vstack([np.empty((0, 2)), *(each for j, each in courses.items() if j != k)])
        counts = np.array([arrow.place for arrow in arrows])
        # Of the places that hide least, a count takes the nearest to the middle.
        shares = 0.5 + np.array([0, *(side * j / 20 for j in range(1, 7) for side in (-1, 1))])
        places = courses[k][(shares * len(courses[k])).astype(int)]
        hidden = np.array([within(rest, place, count_half + _GAP).sum() for place in places])
        hidden += 1000 * within(places, counts, 2 * count_half)
        hidden += 1000 * within(places, centres, half + count_half + _GAP)
        arrows.append(Arrow(courses[k], places[hidden.argmin()], count_half))
    return arrows


def _bows(start: Floats, end: Floats, half: Floats, room: Floats) -> list[Floats]:
    """Return ever wider arcs. With `room`, they keep left of a count on the arrow that returns."""
    start, end = anchors(start, end, half)
    left = _left_of(end - start) / np.hypot(*(end - start))
    straight, bulge = start + _ALONG * (end - start), 4 * _ALONG * (1 - _ALONG) * left
    if room.any():
        return [straight + 0.35 * left + (abs(left) @ room + bow) * bulge for bow in _BOWS]
    return [straight + side * bow * bulge for bow in _BOWS for side in (1, -1)]


def _loops(centre: Floats, half: Floats, room: Floats) -> list[Floats]:
    """Return a loop from a box to itself: above it, below it, and on either side."""
    ends, rise = np.cos(np.pi * _ALONG), np.sin(np.pi * _ALONG)
    above = np.hstack([-ends * min(room[0] + 0.8, 0.8 * half[0]), half[1] + _LOOP * rise])
    beside = np.hstack([half[0] + (_LOOP + room[0] / 2) * rise, 0.85 * half[1] * ends])
    return [centre + each for each in (above, -above, beside, -beside)]


def _left_of(direction: Floats) -> Floats:
    return np.array([-direction[1], direction[0]])
