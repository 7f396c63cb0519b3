"""How well a transcription matches the true notes."""

import numpy as np
import pandas as pd
from mir_eval import transcription, util

from replication.corpora.recordings import RATE, piano_roll
from replication.music.notes import SECONDS_PER_BEAT, Notes
from replication.musicnet.sec3_2_models import HOP

ONSET_SECONDS = 0.05  # mir_eval's tolerance
RIGHT_NOTE = (
    f"A note is right if its pitch is, and its onset lies within {ONSET_SECONDS * 1000:.0f} ms, "
    "as mir_eval matches them."
)


def note_metrics(notes: Notes, truth: np.ndarray, samples: int) -> dict[str, float]:
    """`truth` has rows of (start, end, pitch) in samples, and `notes` are at 120 beats a minute.

    A note is right if its pitch and onset are, and each true note counts once. True notes that
    start outside the sound count only for the frames. With nothing to count, a figure is 0.
    """
    ends = (x * SECONDS_PER_BEAT * RATE for x in (notes.onset, notes.release))
    ours = np.stack([*ends, notes.pitch], 1).round().astype(np.int64)
    heard, true = (piano_roll(x, samples, np.arange(0, samples, HOP)) for x in (ours, truth))
    right = (heard & true).sum()
    truth = truth[(truth[:, 0] >= 0) & (truth[:, 0] < samples)]
    precision, recall, f1, _ = transcription.precision_recall_f1_overlap(
        *_for_mir_eval(truth), *_for_mir_eval(ours), ONSET_SECONDS, offset_ratio=None
    )
    return {
        "frame_precision": right / max(heard.sum(), 1),
        "frame_recall": right / max(true.sum(), 1),
        "note_precision": precision,
        "note_recall": recall,
        "note_f1": f1,
    }


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns of `note_metrics`, for a table."""
    names = ["frame_precision", "frame_recall", "note_precision", "note_recall"]
    shown = {x.replace("_", " ").capitalize(): frame[x].map("{:.0%}".format) for x in names}
    return pd.DataFrame(shown | {"Note F1": frame["note_f1"].map("{:.2f}".format)})


def _for_mir_eval(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Seconds and hertz. It refuses notes of no length."""
    start, stop = rows[:, 0], rows[:, 1]
    stop = np.maximum(stop, start + 1)
    spans = np.stack([start, stop], 1)
    return spans / RATE, util.midi_to_hz(rows[:, 2])
