"""`encore generate`: from MIDI files to new ones in their style."""

import math
import secrets
from dataclasses import replace
from pathlib import Path

from replication.errors import EncoreError, FileError
from replication.fewshot import weights as stored
from replication.fewshot.pieces import pieces
from replication.fewshot.plans import MAX_BARS, Wishes
from replication.fewshot.results import Generated, output_files
from replication.fewshot.triples.pieces import pieces as pieces_of_triples
from replication.files import check_writable
from replication.music.keys import Key
from replication.music.pieces import Paths

MAX_NOTES, MAX_SAMPLES, MAX_SECONDS = 50_000, 1000, 7200
NOTES_OF_TRIPLES = 200
# Options of which only one may be given.
EXCLUSIVE = [
    ("opening", "accompany", "infill"),
    ("notes", "bars", "seconds", "accompany", "infill"),
    ("loop", "notes", "accompany", "infill"),
    ("tempo", "accompany", "infill"),
]


def generate(
    like: Paths = (),
    output: str | Path | None = None,
    *,
    notes: int | None = None,
    bars: int | None = None,
    seconds: float | None = None,
    key: str | None = None,
    tempo: float | None = None,
    loop: bool = False,
    opening: str | Path | None = None,
    accompany: str | Path | None = None,
    infill: str | Path | None = None,
    span: str | None = None,
    part: str | None = None,
    samples: int = 1,
    temperature: float = 1.0,
    seed: int | None = None,
    wav: bool = False,
    picture: bool = False,
    overwrite: bool = False,
    weights: str | Path | None = None,
) -> list[Generated]:
    """`samples` pieces in the style of the files or folders `like`. docs/music.md has the options.

    With no `output`, no file is written, and with no `seed`, each call writes something new.
    Raises `EncoreError` for unusable input.
    """
    seed = secrets.randbelow(10**6) if seed is None else seed
    for name, value, low, high in [
        *[("notes", notes, 1, MAX_NOTES), ("bars", bars, 1, MAX_BARS)],
        *[("seconds", seconds, 1, MAX_SECONDS), ("tempo", tempo, 10, 600)],
        *[("samples", samples, 1, MAX_SAMPLES), ("temperature", temperature, 0.05, 5)],
        ("seed", seed, 0, math.inf),
    ]:
        _check_range(name, value, low, high)
    options = {"notes": notes, "bars": bars, "seconds": seconds, "key": key, "tempo": tempo}
    files = {"opening": opening, "accompany": accompany, "infill": infill}
    more = {"loop": loop or None, "span": span, "part": part}
    given = [name for name, value in (options | files | more).items() if value is not None]
    _check_together(given, bool(like))
    if output is None and (wav or picture):
        raise EncoreError("a preview or a picture needs an output")
    outputs = output_files(output, samples, [".wav"] * wav + [".png"] * picture)
    for file in (file for own in outputs for file in own):
        check_writable(file, overwrite)

    network, how = stored.load(weights), (seed, samples, temperature)
    if network.size.echoes:
        wishes = Wishes(notes, bars, seconds, None if key is None else Key.parse(key), tempo, loop)
        written = pieces(network, like, wishes, *how, opening, accompany, infill, span, part)
    elif unknown := [f"--{name}" for name in given if name not in ("notes", "opening")]:
        cause = f"these weights know no bars or parts, and so cannot do {', '.join(unknown)}"
        raise FileError(weights or stored.PACKAGED, f"{cause}; the packaged ones can")
    else:
        written = pieces_of_triples(network, like, opening, notes or NOTES_OF_TRIPLES, *how)
    found = []
    for piece, own in zip(written, outputs, strict=True):
        found.append(replace(piece, files=own))
        found[-1].save()
    return found


def _check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise EncoreError(f"{name} must be {allowed}, not {value}")


def _check_together(given: list[str], has_examples: bool) -> None:
    for group in EXCLUSIVE:
        if len(clash := [name for name in group if name in given]) > 1:
            raise EncoreError(f"--{clash[0]} and --{clash[1]} cannot be used together")
    if "infill" not in given and (stray := [x for x in ("span", "part") if x in given]):
        raise EncoreError(f"--{stray[0]} goes with --infill")
    if not (has_examples or "opening" in given or "infill" in given):
        other = "" if "accompany" in given else ", or an opening"
        raise EncoreError(f"give at least one example{other}")
