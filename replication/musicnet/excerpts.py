"""The published weights, and `encore transcribe`, on a few seconds of real MusicNet audio."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch

from replication import command
from replication.claims import tables
from replication.claims.outputs import Outputs
from replication.corpora.published import DataPlace
from replication.corpora.recordings import RATE, read_csv, timeline
from replication.corpora.synthesised import em_files, labels_of
from replication.music.notes import SECONDS_PER_BEAT
from replication.musicnet import published, transcribing
from replication.musicnet.sec3_2_models import MODELS, Model
from replication.musicnet.sec4_evaluation import HOP, metrics

ONSET_SECONDS = 0.05  # the usual tolerance
COLUMNS = ["file", "id", "offset_samples", "ap_model2", "ap_model4"]


def measure(data: str | Path, url: str | None = None) -> pd.DataFrame:
    folder, midi, rows = Path(data, "musicnet"), em_files(data), []
    trained = {n: published.obtain(n, folder / "published_weights", url) for n in (2, 4)}
    for excerpt in read_csv(folder / "audio_excerpts/excerpts.csv", COLUMNS).to_dict("records"):
        path, offset = folder / "audio_excerpts" / excerpt["file"], int(excerpt["offset_samples"])
        sound = torch.from_numpy(soundfile.read(path, dtype="float32")[0])
        truth = labels_of(midi[int(excerpt["id"])]) - [offset, offset, 0]
        row = {"id": excerpt["id"], "seconds": len(sound) / RATE}
        for n, saved in trained.items():
            scores = Model.of(saved)(sound.unfold(0, MODELS[n].window, HOP)).numpy()
            labels = _roll(truth, len(sound), HOP * np.arange(len(scores)) + MODELS[n].window // 2)
            row[f"ap_model{n}"] = metrics(scores, labels, 0)["average_precision"]
            row[f"expected_ap_model{n}"] = float(excerpt[f"ap_model{n}"])

        notes = transcribing.notes_in(path, trained[transcribing.MODEL], transcribing.THRESHOLD)
        ends = (x * SECONDS_PER_BEAT * RATE for x in (notes.onset, notes.release))
        ours = np.stack([*ends, notes.pitch], 1).round().astype(np.int64)
        rolls = (_roll(x, len(sound), np.arange(0, len(sound), HOP)) for x in (ours, truth))
        framewise = metrics(next(rolls).astype(float), next(rolls), 0.5)
        row |= {f"frame_{name}": framewise[name] for name in ("precision", "recall")}
        truth = truth[(truth[:, 0] >= 0) & (truth[:, 0] < len(sound))]
        right = _onsets_found(ours, truth)
        rows.append(row | {"note_precision": right / len(ours), "note_recall": right / len(truth)})
    return pd.DataFrame(rows)


def write(out: Outputs, place: DataPlace) -> None:
    frame = measure(place.data, place.sources["musicnet_weights"])
    shown = pd.DataFrame(
        {"Recording": frame["id"], "Seconds": frame["seconds"].map("{:.0f}".format)}
    )
    for n in (2, 4):
        ours, theirs = (frame[f"{x}ap_model{n}"].map(tables.number) for x in ("", "expected_"))
        shown[f"Model {n}"] = ours + " (" + theirs + ")"
    for name in ("frame_precision", "frame_recall", "note_precision", "note_recall"):
        shown[name.replace("_", " ").capitalize()] = frame[name].map("{:.0%}".format)
    note = (
        "Average precision of the published weights against MusicNetEM's labels, with an earlier, "
        "separate measurement in brackets. The other columns are of `encore transcribe`; a note is "
        f"right if its pitch is, and its onset lies within {ONSET_SECONDS * 1000:.0f} ms."
    )
    tables.write(frame, shown, out, title="Real audio", note=note)


def _roll(notes: np.ndarray, samples: int, at: np.ndarray) -> np.ndarray:
    times, bits = timeline(notes, samples)
    return np.unpackbits(bits[np.searchsorted(times, at, side="right") - 1], axis=1) > 0


def _onsets_found(ours: np.ndarray, truth: np.ndarray) -> int:
    """No two of our notes of one pitch start within twice the tolerance, so none is found twice."""
    near = np.abs(ours[:, None, 0] - truth[:, 0]) <= ONSET_SECONDS * RATE
    return int((near & (ours[:, None, 2] == truth[:, 2])).any(1).sum())


if __name__ == "__main__":
    command.main(write)
