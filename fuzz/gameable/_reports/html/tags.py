"""Building the page as a tree, so that users' text can only ever be text."""

from __future__ import annotations

import json
from urllib.parse import quote, urlencode
from xml.etree.ElementTree import Element

from gameable._model.results import Status, Verdict
from gameable._reports import wording
from gameable._reports.safety import visible

# Each tone has its own sign, so that none depends on colour.
_TONES = {
    ("good", "\N{CHECK MARK}"): ("green", "caught", "stable", "closed", "intended"),
    ("bad", "\N{MULTIPLICATION X}"): ("red", "gameable", "error", "brittle", "flaky", "vacuous", "lost", "fails"),
    ("warn", "?"): ("cnv",),
    ("warn", "\N{ALMOST EQUAL TO}"): ("tolerated", "gap", "risk"),
    ("quiet", "\N{WHITE CIRCLE}"): ("unguarded", "skipped"),
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words}


def tag(name: str, /, *children: Element | str | None, **attributes: str | bool | None) -> Element:
    """An element without its empty children and attributes. `class_` and `data_x` stand for `class` and `data-x`."""
    element = Element(name)
    for key, value in attributes.items():
        if value:
            element.set(key.rstrip("_").replace("_", "-"), "" if value is True else visible(value))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + visible(child)
        elif child:
            element.text = (element.text or "") + visible(child)
    return element


def paragraph(text: str, class_: str = "") -> Element | None:
    return tag("p", text, class_=class_) if text else None


def code_block(text: str, what: str) -> Element:
    """Code with a copy button, which `what` names. Invisible characters are spelled out, but copied as they are."""
    exact = json.dumps(text) if visible(text) != text else None
    return tag("div", tag("pre", text), class_="code", data_what=what, data_exact=exact)


def link(text: str | Element, finding: str = "", **filters: str) -> Element:
    """A link to a finding's anchor, or to the list under these filters."""
    query = urlencode({name: value for name, value in filters.items() if value}, errors="replace")
    return tag("a", text, href=f"#{finding}{query and '?' + query}")


def anchor(determiner: str, id: str) -> str:
    """The id of a result's element, which stays the same from run to run."""
    return "/".join(quote(part, safe="", errors="replace") for part in (determiner, id))


def badge(of: Verdict | Status, text: str = "") -> Element:
    tone, sign = _TONE_OF[of]
    word = wording.word(of) if isinstance(of, Verdict) else "CNV" if of is Status.CNV else of.value
    return tag("span", text or word, class_=f"badge {tone}", data_sign=sign)


def table(headings: tuple[str, ...], *bodies: Element, class_: str = "") -> Element:
    head = tag("thead", tag("tr", *(tag("th", heading, scope="col") for heading in headings)))
    return tag("div", tag("table", head, *bodies, class_=class_), class_="scroll")
