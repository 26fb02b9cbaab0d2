"""A table as plain text, CSV, Markdown and HTML. In each, a label is only ever text."""

import csv
import io
import re
import textwrap
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import pandas as pd

from survkit.output.report import WIDTH
from survkit.tables.layout import Column, Layout, Row, spans


def as_text(layout: Layout) -> str:
    """Lay the table out in columns of fixed width."""
    columns = layout.columns()
    labels = [layout.stub, *("  " * row.indented + row.label for row in layout.rows)]
    grid = [labels, *([each.heading, *each.cells] for each in columns)]
    widths, over = [max(map(len, cells)) for cells in grid], ""
    for text, first, last in spans(columns):
        widths[first] += max(len(text) - sum(widths[first : last + 1]) - 2 * (last - first), 0)
        start, end = (sum(widths[:k]) + 2 * k for k in (first, last + 1))
        over = over.ljust(start) + f"{text:^{end - start - 2}}"
    lines = [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for label, *cells in zip(*grid, strict=True)
    ]
    rule = "-" * len(lines[0])
    notes = textwrap.fill(" ".join(layout.notes), min(max(len(rule), 60), WIDTH))
    parts = [layout.title, over, lines[0], rule, *lines[1:], rule, notes]
    return "\n".join(part.rstrip() for part in parts if part)


def as_csv(layout: Layout) -> str:
    """Write the cells alone. An apostrophe stops a spreadsheet from running one as a formula."""

    def inert(cell: str) -> str:
        return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell

    columns, text = layout.columns(), io.StringIO()
    grid = [[layout.stub, *(row.label for row in layout.rows)]]
    grid += [[each.full_heading, *each.cells] for each in columns]
    csv.writer(text).writerows(map(inert, row) for row in zip(*grid, strict=True))
    return text.getvalue()


def as_markdown(layout: Layout) -> str:
    """Write a pipe table."""

    def literal(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&#~$^@!{}:]|^[-+=]|(?<=^\d)\.(?= )", r"\\\g<0>", text)

    columns = layout.columns()
    labels = [_styled(row, literal, "**{}**", "&emsp;{}") for row in layout.rows]
    grid = [[literal(layout.stub), ":--", *labels]]
    grid += [[literal(c.full_heading), "--:", *map(literal, c.cells)] for c in columns]
    widths = [max(map(len, cells)) for cells in grid]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in zip(*grid, strict=True)]
    title = f"**{literal(layout.title)}**" if layout.title else ""
    parts = [title, "\n".join(lines), literal(" ".join(layout.notes))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _styled(row: Row, literal: Callable[[str], str], bold: str, indent: str) -> str:
    label = literal(row.label)
    label = bold.format(label) if row.heading and label else label
    return indent.format(label) if row.indented else label


def styler_of(
    layout: Layout, columns: Sequence[Column], literal: Callable[[str], str], bold: str, indent: str
) -> Any:
    """Return a pandas Styler of escaped cells. `bold` and `indent` are templates for a label."""
    grid = [[_styled(row, literal, bold, indent) for row in layout.rows]]
    grid += [list(map(literal, each.cells)) for each in columns]
    headings = [
        ("", literal(layout.stub)),
        *((literal(c.span), literal(c.heading)) for c in columns),
    ]
    index = pd.MultiIndex.from_tuples(headings)
    cells = pd.DataFrame(
        zip(*grid, strict=True), columns=index if spans(columns) else index.droplevel(0)
    )
    return cells.style.format(str).hide(axis="index")


def as_html(layout: Layout) -> str:
    """Write a table with rules above and below, in the colours of the page around it."""
    indent = '<div style="padding-left: 1em">{}</div>'
    styler = styler_of(layout, layout.columns(), escape, "<strong>{}</strong>", indent)
    rule = "1px solid currentColor"
    styles = {
        "": "border-collapse: collapse; table-layout: auto; font-variant-numeric: tabular-nums",
        "caption": "caption-side: top; text-align: left; font-weight: bold; padding: 0.3em 0",
        "th, td": "padding: 0.2em 0.7em; text-align: right; white-space: nowrap; border: none",
        "tr": "background: none",
        "thead": f"border-top: {rule}; border-bottom: {rule}",
        "thead tr:not(:last-child) th": "text-align: center",
        "tbody": f"border-bottom: {rule}",
        "th.col0, td.col0": "text-align: left; white-space: normal",
    }
    styler.set_table_styles([{"selector": key, "props": text} for key, text in styles.items()])
    styler.cell_ids = False
    table = styler.to_html(
        table_uuid="survkit", caption=escape(layout.title) or None, sparse_columns=True
    )
    look = "font-size: 85%; margin: 0.4em 0; width: 0; min-width: 100%"  # as wide as the table
    notes = escape(" ".join(layout.notes))
    return f'<div style="display: inline-block">{table}<p style="{look}">{notes}</p></div>'


def as_html_page(layout: Layout) -> str:
    """Write a whole web page."""
    head = f'<meta charset="utf-8"><title>{escape(layout.title) or "Table"}</title>'
    body = f'<body style="font-family: sans-serif">{as_html(layout)}</body>'
    return f"<!DOCTYPE html>\n<html><head>{head}</head>{body}</html>\n"
