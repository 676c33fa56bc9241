"""Lines for a terminal. All text passes through here, and is made safe before it is styled."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

import click

from gameable._model.errors import Exit
from gameable._model.results import Status, Verdict
from gameable._reports.safety import inert, one_line, visible


@dataclass(frozen=True)
class Styled:
    text: str
    colour: str | None = None
    bold: bool = False
    dim: bool = False


_COLOURS = {
    "green": ("green", "caught", "stable", "intended"),
    "red": ("red", "gameable", "error", "brittle", "flaky", "vacuous", "lost", "fails"),
    "yellow": ("cnv", "gap", "tolerated", "risk"),
    "cyan": ("closed",),
}
EXIT_COLOURS = {Exit.OK: "green", Exit.FAILED: "red", Exit.USAGE: "red", Exit.CNV: "yellow"}


def badge(text: str, of: Verdict | Status) -> Styled:
    colour = next((colour for colour, words in _COLOURS.items() if of in words), None)
    return Styled(text, colour, bold=text.strip().isupper(), dim=colour is None)


def _wrapped(text: str, width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return [line for paragraph in text.split("\n") for line in wrapper.wrap(paragraph)]


class Page:
    def __init__(self, *, colour: bool, width: int) -> None:
        self.width = min(max(width, 40), 120)
        self._colour = colour
        self._lines: list[str] = []

    def line(self, *spans: str | Styled, indent: int = 0) -> None:
        """One line, never wrapped: ids and commands must survive a copy."""
        self._lines.append((" " * indent + "  ".join(filter(None, map(self._paint, spans)))).rstrip())

    def prose(self, text: str, *, indent: int = 0, colour: str | None = None, dim: bool = False) -> None:
        for line in _wrapped(visible(text), self.width - indent):
            self.line(Styled(line, colour, dim=dim), indent=indent)

    def code(self, text: str, *, indent: int = 0, colour: str | None = None) -> None:
        """Lines as they are, tabs and trailing blanks included."""
        if not text:
            return
        for line in visible(text).removesuffix("\n").split("\n"):
            self._lines.append(" " * indent + self._style(line, Styled(line, colour)) if line else "")

    def brief(self, *spans: Styled, text: str, indent: int = 0, dim: bool = False) -> None:
        """The spans, then `text`: beside them where it fits or there is only one, else below."""
        text = visible(text).strip()
        room = self.width - indent - sum(len(one_line(span.text)) + 2 for span in spans)
        if len(text) <= room and "\n" not in text:
            self.line(*spans, Styled(text, dim=dim), indent=indent)
        elif len(spans) == 1 and text:
            first, *rest = _wrapped(text, room)
            self.line(*spans, Styled(first, dim=dim), indent=indent)
            for line in rest:
                self.line(Styled(line, dim=dim), indent=self.width - room)
        else:
            self.line(*spans, indent=indent)
            self.prose(text, indent=indent + len(spans[0].text) + 2, dim=dim)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def text(self) -> str:
        return inert("\n".join(self._lines).rstrip("\n") + "\n") if self._lines else ""

    def _paint(self, span: str | Styled) -> str:
        span = Styled(span) if isinstance(span, str) else span
        return self._style(one_line(span.text), span)

    def _style(self, text: str, span: Styled) -> str:
        if not (self._colour and text and (span.colour or span.bold or span.dim)):
            return text
        return click.style(text, fg=span.colour, bold=span.bold or None, dim=span.dim or None)
