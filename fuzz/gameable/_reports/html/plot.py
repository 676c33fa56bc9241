"""A rule's evidence as a small picture: one measure of each batch, on the band that the rule allows."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from gameable._reports.html.tags import tag
from hypothesis_ddl.rules import Plot

_WIDTH, _HEIGHT, _MARGIN = 320, 64, 4


def plot(of: Plot) -> Element:
    low, high = min(of.low, *of.values), max(of.high, *of.values)

    def y(value: float) -> float:
        return _HEIGHT - _MARGIN - (_HEIGHT - 2 * _MARGIN) * (value - low) / (high - low or 1)

    step = _WIDTH / max(len(of.values) - 1, 1)
    band = tag("rect", x="0", y=f"{y(of.high):.1f}", width=str(_WIDTH), height=f"{max(y(of.low) - y(of.high), 1):.1f}")
    line = tag("polyline", points=" ".join(f"{at * step:.1f},{y(value):.1f}" for at, value in enumerate(of.values)))
    caption = f"{of.title}, the oldest of {len(of.values):,} first. The rule allows {of.low:,g} to {of.high:,g}."
    picture = tag("svg", band, line, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=caption)
    return tag("figure", picture, tag("figcaption", caption, class_="faint"))
