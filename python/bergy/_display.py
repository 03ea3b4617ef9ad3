"""Grids of text, for a terminal and for a notebook. Whatever a cell holds stays text."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

LONGEST_CELL = 80


def printable(text: str) -> str:
    """Spells out what would move the cursor, or reorder the text around it."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shown(cell: str | None) -> str:
    if cell is None:
        return "NULL"
    return printable(cell if len(cell) <= LONGEST_CELL else cell[: LONGEST_CELL - 1] + "…")


def width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def html_lines(text: str) -> str:
    return "<pre>" + html.escape("\n".join(map(printable, text.split("\n")))) + "</pre>"


@dataclass(frozen=True)
class Grid:
    names: Sequence[str]
    rows: Sequence[Sequence[str | None]]
    types: Sequence[str] = ()

    def is_numeric(self, place: int) -> bool:
        return bool(self.types) and self.types[place].startswith(("int", "long", "float", "double", "decimal"))

    def text(self) -> str:
        lines = [[shown(cell) for cell in row] for row in (self.names, *self.rows)]
        widths = [max(map(width, column)) for column in zip(*lines, strict=True)]

        def padded(place: int, cell: str) -> str:
            space = " " * (widths[place] - width(cell))
            return space + cell if self.is_numeric(place) else cell + space

        head, *body = (" | ".join(padded(*cell) for cell in enumerate(line)).rstrip() for line in lines)
        return "\n".join([head, "-+-".join("-" * size for size in widths), *body])

    def html(self) -> str:
        def cell(tag: str, place: int, text: str | None, form: str = "{}") -> str:
            content = "<i>NULL</i>" if text is None else form.format(html.escape(shown(text)))
            return f'<{tag} style="text-align: {"right" if self.is_numeric(place) else "left"}">{content}</{tag}>'

        def line(tag: str, texts: Sequence[str | None], form: str = "{}") -> str:
            return "<tr>" + "".join(cell(tag, place, text, form) for place, text in enumerate(texts)) + "</tr>"

        head = line("th", self.names) + (line("td", self.types, "<small>{}</small>") if self.types else "")
        body = "".join(line("td", row) for row in self.rows)
        # The classes keep Jupyter from reading the text between two dollar signs as LaTeX.
        return f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'
