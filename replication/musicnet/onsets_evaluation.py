"""`encore transcribe` on synthesised passages of works that the onset network never heard."""

import pandas as pd

from replication import command
from replication.claims import tables
from replication.claims.outputs import Outputs
from replication.corpora.recordings import RATE
from replication.learning.checkpoints import Checkpoint
from replication.learning.randomness import generator
from replication.musicnet import performances
from replication.musicnet.decoding import notes_in
from replication.musicnet.note_metrics import RIGHT_NOTE, as_text, note_metrics
from replication.musicnet.onsets import OnsetNetwork
from replication.musicnet.sec3_2_models import Model
from replication.progress import Progress

SECONDS = 8  # of each piece


def measure(model: Model, network: OnsetNetwork, data: str, split: str) -> pd.DataFrame:
    """A row for one passage of each piece as it is written, and another for it in a hall."""
    scores, rows = performances.pieces(data, split), []
    for number in Progress("transcribing", len(scores)):
        rng = generator(0, f"{split} passage {number}")
        music = "piano" if performances.is_piano(scores[number]) else "other"
        dry, truth = performances.played(performances.passage(scores[number], SECONDS, rng))
        dry = dry[: (SECONDS + 2) * RATE]
        for room, sound in (("dry", dry), ("hall", performances.recorded(dry, rng))):
            found = note_metrics(notes_in([sound], model, network), truth, len(sound))
            rows.append({"music": music, "room": room, "pieces": 1, "notes": len(truth)} | found)
    return pd.DataFrame(rows).query("notes > 0")


def write(checkpoint: str, onsets: str, data: str, split: str, out: Outputs) -> None:
    found = measure(Model.of(Checkpoint.load(checkpoint)), OnsetNetwork.load(onsets), data, split)
    groups = found.groupby(["music", "room"])
    frame = groups.mean().assign(**groups[["pieces", "notes"]].sum()).reset_index()
    shown = frame[["music", "room", "pieces", "notes"]].rename(columns=str.capitalize)
    note = (
        f"Means over {SECONDS} seconds of each {split} piece of MusicNetEM, played by FluidSynth. "
        "`piano` is solo piano. A `hall` adds reverberation, an uneven microphone and noise. "
        + RIGHT_NOTE
    )
    tables.write(frame, shown.join(as_text(frame)), out, title="Synthesised audio", note=note)


if __name__ == "__main__":
    command.main(write)
