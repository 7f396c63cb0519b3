"""Small songs for the generator's tests, written and read back by other libraries than ours."""

import mido
import numpy as np
import pretty_midi
from helpers import noisy_network
from mido import Message, MetaMessage

from replication.corpora.songbook import Songbook
from replication.fewshot.records import size_for_parts
from replication.music.encodings.parts import in_white_keys

TICKS, END = 96, MetaMessage("end_of_track")
E_MAJOR = [64, 66, 68, 69, 71, 73, 75, 76]
UNTRAINED = noisy_network(size_for_parts(heads=1, depth=1))


def track(events):
    """From (quarter notes, message)."""
    times, messages = zip(*sorted(events, key=lambda event: event[0]), strict=True)
    waits = np.diff([round(time * TICKS) for time in times], prepend=0).tolist()
    return mido.MidiTrack(x.copy(time=wait) for x, wait in zip(messages, waits, strict=True))


def played(pitches, onsets, length, channel, velocity=50):
    return [
        (time, Message(kind, note=int(pitch), channel=channel, velocity=velocity))
        for pitch, onset in zip(pitches, onsets, strict=True)
        for time, kind in ((onset, "note_on"), (onset + length, "note_off"))
    ]


def events_of(track):
    ticks = np.cumsum([x.time for x in track])
    return [(t, x.bytes()) for t, x in zip(ticks, track, strict=True) if x.type != "end_of_track"]


def band(path):
    """Ten bars of 3/4 in E major, in detached quavers, that end in a ritardando and a rest."""
    conductor = [
        (0, MetaMessage("time_signature", numerator=3, denominator=4)),
        (0, MetaMessage("key_signature", key="E")),
        (0, Message("sysex", data=[0x7E, 0x7F, 9, 1])),
        *((x, MetaMessage("set_tempo", tempo=us)) for x, us in ((0, 600_000), (26, 900_000))),
    ]
    melody = np.random.default_rng(0).choice(E_MAJOR, 56)
    flute = [(0, Message("program_change", channel=2, program=73))]
    flute += [
        (x, Message("control_change", channel=2, control=number, value=value))
        for x, number, value in ((0, 7, 88), (20, 64, 127), (28, 7, 0))
    ]
    flute += [(3, Message("pitchwheel", channel=2, pitch=99)), (1, MetaMessage("lyrics", text="é"))]
    bass = [(0, Message("program_change", channel=0, program=32))]
    tracks = [
        track(conductor),
        track([*flute, *played(melody, np.arange(56) / 2, 0.3, 2), (30, END)]),
        track(bass + played([40] * 10, range(0, 30, 3), 0.7, 0)),
        track(played([36] * 28, range(28), 0.1, 9, 100)),
    ]
    mido.MidiFile(ticks_per_beat=TICKS, tracks=tracks).save(path)
    return path


def trio(path, seed=0, key="G", beats=3, bars=8):
    """Fiddle, cello and drums at 100 beats a minute, ending on the tonic."""
    tonic, rng = pretty_midi.key_name_to_key_number(key), np.random.default_rng(seed)
    steps = rng.choice([0, 0, 2, 4, 5, 7, 7, 9, 11], 2 * beats * bars - 1)
    conductor = [
        MetaMessage("time_signature", numerator=beats, denominator=4),
        MetaMessage("key_signature", key=key),
        MetaMessage("set_tempo", tempo=600_000),
    ]
    parts = {
        ("Fiddle", 40): played(60 + tonic + steps, np.arange(len(steps)) / 2, 0.5, 0, 90),
        ("Cello", 42): played(
            36 + tonic + np.resize([7, 0, 5, 0], bars), beats * np.arange(bars), beats, 1, 60
        ),
        ("Kit", 0): played(np.resize([36, 42, 42], beats * bars), range(beats * bars), 0.1, 9),
    }
    tracks = [mido.MidiTrack(conductor)]
    for (name, program), notes in parts.items():
        setting = Message("program_change", channel=notes[0][1].channel, program=program)
        tracks.append(track([(0, MetaMessage("track_name", name=name)), (0, setting), *notes]))
    path.parent.mkdir(exist_ok=True)
    mido.MidiFile(ticks_per_beat=TICKS, tracks=tracks).save(path)
    return path


def book_of(songs, splits):
    return Songbook.of(
        (
            {
                "source": "lakh",
                "style": "ab"[n % 2],
                "split": split,
                "title": f"t{n}",
                "plain": plain,
            },
            song,
        )
        for n, (song, split) in enumerate(zip(map(in_white_keys, songs), splits, strict=True))
        for plain in (False, True)
    )


def parts_of(path):
    """By name: each note's onset and release in quarter notes, its pitch and its velocity."""
    midi = pretty_midi.PrettyMIDI(str(path))

    def quarters(seconds):
        return midi.time_to_tick(seconds) / midi.resolution

    return {
        part.name or part.program: np.array(
            sorted((quarters(x.start), quarters(x.end), x.pitch, x.velocity) for x in part.notes)
        )
        for part in midi.instruments
    }
