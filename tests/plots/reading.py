"""Reading a drawn figure."""

from itertools import combinations

from matplotlib.text import Text


def curves_on(ax):
    return [line for line in ax.lines if line.get_gid() is None]


def tagged(ax, gid):
    return ax.findobj(lambda artist: artist.get_gid() == gid)


def texts(ax, gid):
    return [text.get_text() for text in tagged(ax, gid)]


def legend_of(ax):
    return [" ".join(text.get_text().split()) for text in ax.get_legend().get_texts()]


def table_of(ax):
    """The risk table's rows from the top, each as {the time under which it stands: the count}."""
    ax.figure.canvas.draw()
    rows = {}
    for text in tagged(ax, "at risk"):
        x, y = text.get_transform().transform(text.get_position())
        time = round(float(ax.transData.inverted().transform((x, y))[0]), 6)
        rows.setdefault(-y, {})[time] = int(text.get_text().replace(",", ""))
    return [rows[y] for y in sorted(rows)]


def faults_of(figure):
    """The texts that leave the canvas, and the pairs of texts that overlap."""
    figure.canvas.draw()
    shown = []
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
            shown += [axis.label, *(label for tick, label in ticks if low <= tick <= high)]
        if ax.get_legend() and ax.get_legend().get_visible():
            shown += ax.get_legend().get_texts()
        shown += [ax.title, *(text for artist in ax.artists for text in artist.findobj(Text))]
    boxes = [(t.get_text(), t.get_window_extent().padded(-1.5)) for t in shown if t.get_text()]
    canvas = figure.bbox
    lost = [t for t, box in boxes if not (canvas.contains(*box.min) and canvas.contains(*box.max))]
    return lost + [(s, t) for (s, a), (t, b) in combinations(boxes, 2) if a.overlaps(b)]
