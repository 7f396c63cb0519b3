"""Thickstun et al.'s own weights. Their repository states no licence, so we ship no copy."""

from pathlib import Path

import numpy as np
import torch

from replication import command
from replication.contents import downloading
from replication.corpora.layouts import WEIGHTS, WEIGHTS_FOLDERS
from replication.corpora.published import DataPlace
from replication.download import fetch
from replication.errors import EncoreError, FileError
from replication.learning.checkpoints import Checkpoint
from replication.musicnet.sec3_2_models import MODELS

URL = (
    "https://raw.githubusercontent.com/jthickstun/thickstun2017learning/"
    "7986020b2dbcbfbe2423394b6fd3c479cd2639d9"
)
# The other models' files are checked by the commit in their address, and by their shapes.
CHECKSUMS = {
    "mlp_small_log/w.npy": "a8db5c932b9c40b04b8845fa3b5ddf64d6603319f5e905d2c2e932e47faa3da6",
    "mlp_small_log/beta.npy": "060d8e2b7484df1da93036efc9c06050950f4439999b61a252d604a3932ddd5e",
    "mlp_small_avg/w.npy": "d49c212e60a186eda9984ec1e404f86e4f17a7c621ebfa216c6e38f751099c6f",
    "mlp_small_avg/beta.npy": "d7b04f90c154ddc628eaefc32c46674c1302adf579d5575658a15077ec77b7bd",
}
HELD_OUT = [2303, 2382, 1819]  # the only recordings that these weights were not trained on


def obtain(model: int, parent: Path, url: str | None = None) -> Checkpoint:
    """From the model's folder under `parent`, into which it is downloaded if need be."""
    for name in (f"{WEIGHTS_FOLDERS[model]}/{part}.npy" for part in MODELS[model].shapes):
        checksum = f"sha256:{CHECKSUMS[name]}" if name in CHECKSUMS else None
        try:
            with downloading((parent / name).parent, "*.npy"):
                fetch(f"{url or URL}/{name}", parent / name, checksum)
        except FileError:
            raise
        except (EncoreError, OSError) as error:
            raise FileError(parent / name, f"is missing, and {error}") from error
    return read(parent / WEIGHTS_FOLDERS[model], model)


def read(folder: Path, model: int | None = None) -> Checkpoint:
    """A folder with `w.npy` and `beta.npy`. Their shapes say which model it is."""
    try:
        w, beta = (np.load(folder / f"{part}.npy", allow_pickle=False) for part in ("w", "beta"))
    except (OSError, EOFError, ValueError) as error:
        raise FileError(folder, f"has no readable w.npy and beta.npy ({error})") from error
    for number in [model] if model else MODELS:
        shapes = MODELS[number].shapes
        taps, units = shapes["w"]
        # TensorFlow keeps a convolution's filters with a height and a count of channels.
        stored = (1, taps, 1, units) if MODELS[number].stride else (taps, units)
        if (w.shape, beta.shape) == (stored, shapes["beta"]):
            arrays = {"w": w.reshape(taps, units), "beta": beta}
            weights = {name: torch.tensor(x, dtype=torch.float32) for name, x in arrays.items()}
            return Checkpoint({"method": "published", "musicnet_model": number}, weights)
    raise FileError(folder, f"holds weights of the wrong shapes, {w.shape} and {beta.shape}")


def as_checkpoint(output: str, model: int, place: DataPlace) -> None:
    obtain(model, Path(place.data, WEIGHTS), place.sources["musicnet_weights"]).save(output)


if __name__ == "__main__":
    command.main(as_checkpoint)
