"""A table as LaTeX, which needs only booktabs, graphicx and longtable."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from survkit.tables.layout import Column, Layout, spans
from survkit.tables.markup import styler_of

_LONG_LABEL, _PAGE_OF_ROWS, _PAGE_OF_CHARACTERS = 34, 36, 100
_TEXT = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "[": "{[}",  # at the start of a row, these would belong to the line break before it
    "*": "{*}",
    "\u2212": "-",
}
_MATHEMATICS = {
    "\u2264": r"\le",
    "\u2265": r"\ge",
    "\u2260": r"\ne",
    "\u2248": r"\approx",
    "\u221e": r"\infty",
    "\u2032": "'",
    "\u03c2": r"\varsigma",
    "\u03d5": r"\phi",
    "\u03bf": "o",
}
# The other Greek capitals look like Latin ones, and TeX has no names for them.
_LOOKALIKES = dict(
    zip(
        "\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a7",
        "ABEZHIKMNOPTX",
        strict=True,
    )
)
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def _character(mark: str) -> str:
    """Escape one of TeX's own characters, or spell a symbol that pdfLaTeX cannot read."""
    if mark in _TEXT or mark in _LOOKALIKES:
        return _TEXT.get(mark) or _LOOKALIKES[mark]
    if mark in _MATHEMATICS:
        return rf"\ensuremath{{{_MATHEMATICS[mark]}}}"
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(mark, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        return "\\ensuremath{\\" + (name if greek[1] == "SMALL" else name.title()) + "}"
    if script := _SCRIPTS.get(unicodedata.decomposition(mark).partition(" ")[0]):
        return f"{script}{{{_literal(unicodedata.normalize('NFKC', mark))}}}"
    return mark


def _literal(text: str) -> str:
    """Escape a text, and part the pairs that TeX would join into a dash or a quotation mark."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)


def _width(columns: Sequence[Column]) -> int:
    return sum(max(map(len, [each.heading, *each.cells])) + 2 for each in columns)


def _blocks(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Divide columns that are too wide for a page, if possible between models."""
    block: list[Column] = []
    for _, shared in groupby(columns, lambda each: each.span):
        run = list(shared)
        for part in [run] if _width(run) <= _PAGE_OF_CHARACTERS else [[each] for each in run]:
            if any(each.span for each in block) and _width(block + part) > _PAGE_OF_CHARACTERS:
                yield block
                block = []
            block += part
    yield block


def _tabular(layout: Layout, columns: Sequence[Column]) -> str:
    wraps = max(len(row.label) for row in layout.rows) > _LONG_LABEL
    indent = r"\raggedright\hangindent=1em\quad {}" if wraps else r"\quad {}"
    tabular: str = styler_of(layout, columns, _literal, r"\textbf{{{}}}", indent).to_latex(
        column_format=("p{14em}" if wraps else "l") + "r" * len(columns),
        hrules=True,
        sparse_columns=True,
        multicol_align="c",
    )
    if rules := "".join(rf"\cmidrule(lr){{{a + 1}-{b + 1}}}" for _, a, b in spans(columns)):
        tabular = tabular.replace(" \\\\\n", f" \\\\\n{rules}\n", 1)
    return tabular.rstrip()


def _long(tabular: str, caption: str) -> str:
    """Let a tabular break across pages, each of which repeats its headings."""
    head, body = re.sub(r"(\\begin|\\end)\{tabular\}", r"\1{longtable}", tabular).split(
        "\\midrule\n", 1
    )
    begin, head = head.split("\n", 1)
    first = f"{caption}\\\\\n{head}\\midrule\n\\endfirsthead\n" if caption else ""
    # Every longtable takes a number, even without a caption.
    unnumbered = "" if caption else r"\addtocounter{table}{-1}"
    return f"{begin}\n{first}{head}\\midrule\n\\endhead\n{body}{unnumbered}"


def as_latex(layout: Layout) -> str:
    """Write a table to be input. One that is too wide continues below itself."""
    tabulars = [_tabular(layout, block) for block in _blocks(layout.columns())]
    caption = rf"\caption{{{_literal(layout.title)}}}" if layout.title else ""
    notes = _literal(" ".join(layout.notes))
    notes = rf"\par\smallskip{{\footnotesize\raggedright\noindent {notes}\par}}"
    if len(layout.rows) * len(tabulars) > _PAGE_OF_ROWS:
        lines = [r"% Needs \usepackage{booktabs, longtable}."]
        lines.append(r"{\footnotesize\setlength{\tabcolsep}{3pt}")
        # A longtable cannot shrink, so a wide one reaches into both margins alike.
        lines.append(
            r"\setlength{\LTleft}{0pt plus 1fill minus 1fill}\setlength{\LTright}{\LTleft}"
        )
        lines += [_long(each, "" if k else caption) for k, each in enumerate(tabulars)]
        lines += ["}", notes]
    else:  # shrink it only if it is wider than the text
        box = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        lines = [r"% Needs \usepackage{booktabs, graphicx}.", r"\begin{table}[htbp]", caption]
        lines.append(r"\smallskip\small\setlength{\tabcolsep}{4pt}")
        lines.append("\n\\par\\medskip\n".join(f"{box}\n{each}}}" for each in tabulars))
        lines += [notes, r"\end{table}"]
    return "\n".join(filter(None, lines)) + "\n"
