"""A written piece, and its files."""

from dataclasses import dataclass
from pathlib import Path

from replication.files import atomic
from replication.music.audio import played_wav, preview_wav
from replication.music.midi import check_midi_name
from replication.music.notes import Notes
from replication.music.song import Song

PREVIEW_SECONDS = 600


@dataclass(frozen=True)
class Generated:
    files: list[Path]  # the MIDI file, then any preview and picture
    midi: bytes  # the MIDI file's contents
    song: Song  # its notes with their parts, the user's own first
    given: int  # how many of those notes are the user's
    beats_per_minute: float
    longest_copy: int  # in notes, from the examples, in any key
    seed: int
    choices: str = ""  # in words: the length, metre, key and parts

    @property
    def notes(self) -> Notes:
        """The pitched ones, timed in quarter notes."""
        return self.song.pitched

    @property
    def seconds(self) -> float:
        return float(self.song.tempi.seconds(self.song.struck.release).max(initial=0))

    def save(self) -> None:
        for file in self.files:
            if file.suffix == ".png":
                from replication.music.pictures import song_roll  # slow to import

                song_roll(self.song, self.given, file)
                continue
            with atomic(file) as scratch:
                scratch.write_bytes(self._wav() if file.suffix == ".wav" else self.midi)

    def _wav(self) -> bytes:
        played = played_wav(self.midi, self.seconds) if self.seconds <= PREVIEW_SECONDS else None
        return played or preview_wav(self.song.tempi.heard(self.notes), PREVIEW_SECONDS, 1)


def output_files(path: str | Path | None, samples: int, extras: list[str]) -> list[list[Path]]:
    """For each sample."""
    if path is None:
        return [[] for _ in range(samples)]
    check_midi_name(path := Path(path))
    numbers = [f"-{n:0{len(str(samples))}}" for n in range(1, samples + 1)] if samples > 1 else [""]
    endings = [path.suffix, *extras]
    return [[path.with_name(path.stem + n + ending) for ending in endings] for n in numbers]
