"""Reads the examples and any file of the user's, has the music written, and puts it into MIDI."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from replication.fewshot import plans
from replication.fewshot.composer import Composer
from replication.fewshot.network import Network
from replication.fewshot.own_music import OwnMusic, a_tempo
from replication.fewshot.plans import Plan, Wishes
from replication.fewshot.results import Generated
from replication.fewshot.style import Style
from replication.music.notes import concatenate
from replication.music.pieces import LEAST_NOTES, Paths, read_each, within_limit
from replication.music.sequence import Sequence
from replication.music.song import PEDAL, Song
from replication.music.song_files import empty_sequence, with_song

EARLY = 1 / 16  # quarter notes: a note played so little before a bar line belongs after it


def pieces(
    network: Network,
    like: Paths,
    wishes: Wishes,
    seed: int,
    samples: int,
    temperature: float,
    opening: str | Path | None = None,
    accompany: str | Path | None = None,
    infill: str | Path | None = None,
    span: str | None = None,
    part: str | None = None,
) -> Iterator[Generated]:
    songs, path = read_examples(like), opening or accompany or infill
    own = OwnMusic.read(path, 1 if songs else LEAST_NOTES) if path else None
    if not own:
        style = Style.of(songs, key=wishes.key)
        plan = plans.new_piece(style, wishes)
    else:
        style = Style.of(songs or [own.song], own.song)
        if accompany:
            plan = plans.accompaniment(style := style.with_melodies_apart(), own, wishes)
        elif opening:
            plan = plans.continuation(style, own, wishes)
        else:
            plan = plans.infill(own, wishes, span, part)
    composer = Composer(network, style, plan, own.song if own else None)
    for new in composer.compose(seed, samples, temperature):
        if own:
            sequence, song, given = _added(new, own, plan, continues=bool(opening))
        else:
            sequence, song, given = with_song(empty_sequence(new, plan.key), new, {}), new, 0
            sequence = sequence.lasting(
                new.bars.next_line(new.struck.release.max()) if plan.notes else plan.stop
            )
        choices = _choices(new, plan) + _left_out(style, len(songs))
        tempo = 60 / plan.seconds_per_quarter
        yield Generated(
            [], bytes(sequence), song, given, tempo, composer.longest_copy(new), seed, choices
        )


def read_examples(like: Paths) -> list[Song]:
    return within_limit(read_each(like, lambda x: (x, x.barred().without_doubles())))


def _added(new: Song, own: OwnMusic, plan: Plan, continues: bool) -> tuple[Sequence, Song, int]:
    """The user's file with the new notes, all its notes, and how many of them are the user's."""
    sequence, saved = own.sequence, own.saved
    start, stop = own.barred.in_file(np.array([plan.start, min(plan.stop, 1e9)]))
    lanes = {n: own.lanes[x.number] for n, x in enumerate(plan.kept) if x.number in own.lanes}
    kept, tempi = saved.notes, saved.tempi
    if continues:
        for lane in lanes.values():
            sequence = sequence.restored(lane, start)
        if plan.signatures:
            sequence, tempi = a_tempo(sequence, tempi, start, plan.seconds_per_quarter)
    else:
        for number in plan.rewritten:
            sequence = sequence.without_notes(own.lanes[number], start, stop)
        kept = kept[
            ~(np.isin(kept.track, plan.rewritten) & (start <= kept.onset) & (kept.onset < stop))
        ]
    onset, release = (
        own.barred.in_file(x).clip(start, stop) for x in (new.notes.onset, new.notes.release)
    )
    new = new.retimed(onset, release)
    numbers = np.array(
        [x.number for x in plan.kept] + [len(saved.parts) + n for n in range(len(plan.added))]
    )
    notes = replace(new.notes, track=numbers[new.notes.track])
    # To strike a key that the user's music still holds would cut that note short.
    playable = notes.duration > 0
    for held in np.flatnonzero((kept.onset < start) & (kept.release > start)):
        same = (notes.track == kept.track[held]) & (notes.pitch == kept.pitch[held])
        playable &= ~(same & (notes.onset < kept.release[held] - EARLY))
    sequence = with_song(sequence, replace(new, notes=new.notes[playable]), lanes)
    if plan.loops:
        sequence = sequence.lasting(stop)
    parts = (*saved.parts, *(x.part for x in plan.added))
    whole = Song(concatenate([kept, notes[playable]]), parts, saved.signatures, tempi, saved.sharps)
    return sequence, whole, len(kept)


def _choices(new: Song, plan: Plan) -> str:
    names = [new.parts[n].name for n in np.unique(new.notes.track) if new.parts[n].program != PEDAL]
    first = new.bars.number(new.bars.next_line(plan.start))
    end = plan.stop if not plan.notes else new.struck.release.max()
    count, signature = new.bars.number(new.bars.next_line(end)) - first, new.bars.signature(first)
    length = f"{count} bar{'s' * (count != 1)} of {signature}" if plan.signatures else "Free time"
    return f"{length} in {plan.key}, for {', '.join(names) or 'no part'}."


def _left_out(style: Style, examples: int) -> str:
    notes = []
    if style.others:
        notes.append(
            f" Left out {style.others} of the {examples} examples, which are in another metre."
        )
    if len({key.scale for key in style.keys}) > 1:
        notes.append(" The examples are in several keys, and were moved to that one.")
    return "".join(notes)
