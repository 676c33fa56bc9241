"""Keeps the values of a user's rows out of reports, which are saved, mailed and posted on pull requests.

An error may hold any part or form of a value, so nothing is looked for. Only what is known to be public is kept.
"""

from __future__ import annotations

import re

HIDDEN = "…"
_DETAILS = re.compile(r"(?im)^\s*(DETAIL|CONTEXT|\[parameters):.*\n?|(Failing row contains|Key \().*")
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]*)"|'([^']*)')(?!\w)""")
_QUOTE = re.compile(r"""\"|(?<!\w)'""")
_WORD_OR_PLACE = re.compile(
    r"(\S+\.(?:py|sql|go|js|ts|rb)\b[:\d]*|\bline \d+|\(exit \d+\)|\w+(?:Error|Exception)\b)|\w+"
)
_COMMON_WORDS = frozenset(
    """
    a after alembic already an and any argument array at attribute be because but by callable can cannot cast char
    character check column command constraint contains convert could create data database datetime decode default
    dict division do does duplicate empty error exist exists expected expecting expression failed float for foreign
    format found from function got has have in index input insert instance int integer into invalid is it iterable
    json key length list literal long match missing more must name no none nonetype not null number object of on one
    only operand or out parse query range relation returned row rows set should str string subquery subscriptable
    such syntax table than that the this time to too type unique unknown unsupported update used value values
    varying violates was with zero
    """.split()  # noqa: SIM905
)
"""What errors are made of. Without these, a message would be all gaps."""


def public_part(message: str, public: str, *, is_the_engines: bool) -> str:
    """An error without what it may quote of the rows. `public` is the schema, the migration and the rows that we made.

    An engine puts values in quotes, or they are numbers. A program or a RAISE may put them anywhere.
    """
    known = set(re.findall(r"\w+", public.lower()))
    lines = _DETAILS.sub("", message).strip().split("\n")
    if is_the_engines:
        return _without_numbers(_without_quoted(lines[0], known), known)

    def word(found: re.Match[str]) -> str:
        return found[0] if found[1] or found[0].lower() in _COMMON_WORDS or _is_public(found[0], known) else HIDDEN

    return "\n".join(re.sub(f"{HIDDEN}(\\W*{HIDDEN})+", HIDDEN, _WORD_OR_PLACE.sub(word, line)) for line in lines)


def _is_public(text: str, known: set[str]) -> bool:
    for word in re.findall(r"\w+", text.lower()):
        # The engine makes up names, such as `users_email_key`, from those that it is given and a short ending.
        stem, _, ending = word.rpartition("_")
        is_made_up = ending in ("key", "pkey", "fkey", "check", "idx", "excl", "seq") and _is_joined(stem, known)
        if word not in known and not is_made_up:
            return False
    return True


def _is_joined(name: str, known: set[str]) -> bool:
    """Whether a name is known words with underscores between them."""
    cuts = (at for at, character in enumerate(name) if character == "_")
    return name in known or any(name[:at] in known and _is_joined(name[at + 1 :], known) for at in cuts)


def _without_quoted(line: str, known: set[str]) -> str:
    """A value may hold quotes itself, so all is cut that follows the first private quotation."""
    rest = _QUOTED.sub(lambda found: " " * len(found[0]) if _is_public(found[0], known) else found[0], line)
    private = _QUOTE.search(rest)
    if private is None:
        return line
    # A quote that follows a word closes a value whose start looked like a name.
    start = line.index(private[0]) if rest[: private.start()][-1:].isalnum() else private.start()
    return f"{line[:start]}{private[0]}{HIDDEN}{private[0]}"


def _without_numbers(line: str, known: set[str]) -> str:
    return re.sub(r"\b\d\w*", lambda found: found[0] if found[0].lower() in known else HIDDEN, line)
