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
from replication.corpora.recordings import RATE, piano_roll, read_csv
from replication.corpora.synthesised import em_files, labels_of
from replication.musicnet import published
from replication.musicnet.audio_files import mono_blocks
from replication.musicnet.decoding import notes_in
from replication.musicnet.note_metrics import RIGHT_NOTE, as_text, note_metrics
from replication.musicnet.onsets import PACKAGED, OnsetNetwork
from replication.musicnet.sec3_2_models import MODELS, Model
from replication.musicnet.sec4_evaluation import HOP, metrics
from replication.musicnet.transcribing import MODEL

COLUMNS = ["file", "id", "offset_samples", "ap_model2", "ap_model4"]


def measure(
    data: str | Path, url: str | None = None, onsets: str | Path = PACKAGED
) -> pd.DataFrame:
    network = OnsetNetwork.load(onsets)
    folder, midi, rows = Path(data, "musicnet"), em_files(data), []
    trained = {n: published.obtain(n, folder / "published_weights", url) for n in (2, 4)}
    for excerpt in read_csv(folder / "audio_excerpts/excerpts.csv", COLUMNS).to_dict("records"):
        path, offset = folder / "audio_excerpts" / excerpt["file"], int(excerpt["offset_samples"])
        sound = torch.from_numpy(soundfile.read(path, dtype="float32")[0])
        truth = labels_of(midi[int(excerpt["id"])]) - [offset, offset, 0]
        row = {"id": excerpt["id"], "seconds": len(sound) / RATE}
        for n, saved in trained.items():
            scores = Model.of(saved)(sound.unfold(0, MODELS[n].window, HOP)).numpy()
            centres = HOP * np.arange(len(scores)) + MODELS[n].window // 2
            labels = piano_roll(truth, len(sound), centres)
            row[f"ap_model{n}"] = metrics(scores, labels, 0)["average_precision"]
            row[f"expected_ap_model{n}"] = float(excerpt[f"ap_model{n}"])

        notes = notes_in(mono_blocks(path), Model.of(trained[MODEL]), network)
        rows.append(row | note_metrics(notes, truth, len(sound)))
    return pd.DataFrame(rows)


def write(onsets: str, out: Outputs, place: DataPlace) -> None:
    frame = measure(place.data, place.sources["musicnet_weights"], onsets)
    shown = pd.DataFrame(
        {"Recording": frame["id"], "Seconds": frame["seconds"].map("{:.0f}".format)}
    )
    for n in (2, 4):
        ours, theirs = (frame[f"{x}ap_model{n}"].map(tables.number) for x in ("", "expected_"))
        shown[f"Model {n}"] = ours + " (" + theirs + ")"
    shown = shown.join(as_text(frame))
    note = (
        "Average precision of the published weights against MusicNetEM's labels, with an earlier, "
        "separate measurement in brackets. The other columns are of `encore transcribe`. "
        + RIGHT_NOTE
    )
    tables.write(frame, shown, out, title="Real audio", note=note)


if __name__ == "__main__":
    command.main(write)
