"""Where the data that users may supply or correct lie. Results are named after their contents."""

from pathlib import Path

from replication.contents import files_digest, folder_digest
from replication.music.folders import styled_files

MUSICNET, METADATA = "musicnet", "musicnet_metadata.csv"
RECORDINGS = METADATA, "*_labels/*.csv", "*_data/*.wav"
WEIGHTS = "musicnet/published_weights"
WEIGHTS_FOLDERS = {
    1: "mlp_small_2500",
    2: "mlp_small_log",
    3: "mlp_wide_log",
    4: "mlp_small_avg",
    5: "convnet",
}
STYLES = "styles"
STYLE_FOLDERS = {
    "lakh_with_drums": "lakh_with_drums",
    "giantmidi": "giantmidi_sample",
    "piano_midi_de": "piano_midi_de",
    "weimar": "wjazzd",
}


def of_collection(folder: str) -> str:
    return files_digest(folder, styled_files(folder))


def of_recordings(data: str, synthesised: bool) -> str:
    """The synthesised audio takes only the metadata from here, besides a verified archive."""
    return folder_digest(Path(data, MUSICNET), *([METADATA] if synthesised else RECORDINGS))


def of_weights(data: str, model: int) -> str:
    return folder_digest(Path(data, WEIGHTS, WEIGHTS_FOLDERS[model]), "*.npy")


def of_styles(data: str, source: str) -> str | None:
    """The other sources are verified against checksums, or come with music21."""
    name = STYLE_FOLDERS.get(source)
    return name and folder_digest(Path(data, STYLES), f"{name}.tar.xz", f"{name}/**/[!.]*")


def of_excerpts(data: str) -> str:
    return folder_digest(Path(data, MUSICNET, "audio_excerpts"), "[!.]*")
