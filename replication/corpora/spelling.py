"""Names and titles as they come back from a spreadsheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from replication.files import digest

# A text's digest, and by position what a spreadsheet may lose of it: accents and stray spaces.
Spelling = tuple[str, list[tuple[int, str]]]


def one_spelling(names: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Names with the same plain letters all become the known one, or else the commonest."""
    tidy = [_tidy(name) for name in names]
    counts = Counter(tidy)
    ranked = sorted(counts, key=lambda name: (counts[name], name.istitle(), name))
    best = {_letters(name): name for name in [*ranked, *known]}
    return pd.Series([best[_letters(name)] for name in tidy], names.index, str)


def spelling_of(text: str) -> Spelling:
    characters = re.findall(r" +|.(?: +$)?", text)
    fragile = [(place, x) for place, x in enumerate(characters) if len(x.encode()) > 1]
    return digest(text.encode()), fragile


def respelt(text: str, spelling: Spelling) -> str | None:
    """The text that has this spelling, or None if more than its accents and spaces differ.

    Decoding cannot do this: a Windows code page has no "č", and saves "?" or "c" in its place.
    """
    expected, fragile = spelling
    characters = dict(enumerate(_tidy(text))) | dict(fragile)
    restored = "".join(characters.values())
    return restored if digest(restored.encode()) == expected else None


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _letters(name: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))
