"""A table as a Word document, with the three rules that journals use."""

import io
from typing import Any

from survkit.errors import SurvkitError
from survkit.tables.layout import Layout, spans

_POINTS = 9
_CHARACTER = 0.49 * _POINTS  # a generous mean width, in points
_PADDING, _LONGEST_LABEL = 11, 36


def as_word(layout: Layout) -> bytes:
    """Return the bytes of a .docx file."""
    try:
        import docx
    except ImportError:
        raise SurvkitError(
            "Saving a table for Word needs python-docx. Install it with: pip install python-docx"
        ) from None
    from docx.shared import Pt

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    style: Any = document.styles["Normal"]
    style.font.name, style.font.size = "Arial", Pt(_POINTS)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
    if layout.title:
        title = document.add_paragraph()
        title.add_run(layout.title).bold = title.paragraph_format.keep_with_next = True
    widths = _fit_page(document.sections[0], layout)
    _fill(document.add_table(0, len(widths)), layout, widths)
    document.add_paragraph().add_run(" ".join(layout.notes)).font.size = Pt(_POINTS - 1)
    document.save(file := io.BytesIO())
    return file.getvalue()


def _fit_page(section: Any, layout: Layout) -> list[float]:
    """Return the columns' widths in points, and turn the page if they need it. Headings wrap."""
    from docx.enum.section import WD_ORIENT
    from docx.shared import Pt

    lengths = [min(max(len(row.label) + 3 for row in layout.rows), _LONGEST_LABEL)]
    lengths[0] = max(lengths[0], len(layout.stub))
    for column in layout.columns():
        words = column.heading.replace("% CI", "%_CI").split()
        lengths.append(max(map(len, [*column.cells, *words])))
    widths = [_PADDING + _CHARACTER * length for length in lengths]
    section.left_margin = section.right_margin = Pt(54)
    if sum(widths) > section.page_width.pt - 108:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    shrink = min(1, (section.page_width.pt - 108) / sum(widths))
    return [width * shrink for width in widths]


def _fill(table: Any, layout: Layout, widths: list[float]) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH as ALIGN
    from docx.shared import Pt

    def write(cell: Any, text: str, side: Any, bold: bool) -> None:
        cell.paragraphs[0].alignment = side
        cell.paragraphs[0].add_run(text).bold = bold

    table.autofit, columns = False, layout.columns()
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    headers = [table.add_row() for _ in range(1 + bool(spans(columns)))]
    for text, first, last in spans(columns):
        cell = headers[0].cells[first].merge(headers[0].cells[last])
        write(cell, text, ALIGN.CENTER, True)
    for k, (cell, text) in enumerate(
        zip(headers[-1].cells, [layout.stub, *(each.heading for each in columns)], strict=True)
    ):
        write(cell, text.replace("% CI", "%\u00a0CI"), ALIGN.RIGHT if k else ALIGN.LEFT, True)
    for k, row in enumerate(layout.rows):
        label, *cells = table.add_row().cells
        write(label, row.label, ALIGN.LEFT, row.heading)
        label.paragraphs[0].paragraph_format.left_indent = Pt(10 * row.indented)
        for cell, column in zip(cells, columns, strict=True):
            write(cell, column.cells[k], ALIGN.RIGHT, False)
    for header in headers:  # repeat it on every page
        header._tr.get_or_add_trPr().append(_element("tblHeader"))
    for row, side in ((headers[0], "top"), (headers[-1], "bottom"), (table.rows[-1], "bottom")):
        _rule(row, side)


def _rule(row: Any, side: str) -> None:
    """python-docx has no API for borders, so add Word's own element to each cell."""
    from docx.oxml.ns import qn

    for cell in row._tr.tc_lst:
        properties = cell.get_or_add_tcPr()
        if (borders := properties.find(qn("w:tcBorders"))) is None:
            properties.append(borders := _element("tcBorders"))
        borders.append(_element(side, val="single", sz="6", color="auto"))


def _element(name: str, **attributes: str) -> Any:
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    return OxmlElement(f"w:{name}", {qn(f"w:{key}"): text for key, text in attributes.items()})
