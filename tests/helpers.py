import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from replication.learning.checkpoints import Checkpoint
from replication.music.midi import write_midi
from replication.music.notes import Notes

ROOT = Path(__file__).parents[1]
NOWHERE = "'file:///nowhere'"
OFFLINE = (
    f"sources={{lakh: {NOWHERE}, maestro: {NOWHERE}, musicnet: {NOWHERE}, "
    f"musicnet_weights: {NOWHERE}}}"
)


def perturbed(checkpoint, folder, size):
    model, rng = Checkpoint.load(checkpoint), torch.Generator().manual_seed(0)
    for weight in model.weights.values():
        weight += size * torch.randn(weight.shape, generator=rng)
    model.save(folder / "perturbed.safetensors")
    return folder / "perturbed.safetensors"


def snakemake(folder, *arguments, config=(), succeeds=True):
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "-s",
        ROOT / "Snakefile",
        "-d",
        folder,
        *arguments,
    ]
    done = subprocess.run(
        [*command, "--config", OFFLINE, "device=cpu", *config],
        cwd=ROOT,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def tune(style, seed, count=200):
    """Two made-up styles: quick high melodies in C major, and slow low chords on black keys."""
    rng = np.random.default_rng([seed, style == "low"])
    if style == "high":
        scale = np.array([72, 74, 76, 77, 79, 81, 83, 84, 86, 88])
        place = np.abs(np.cumsum(rng.choice([-2, -1, 1, 2], count)) % 18 - 9)
        length = rng.choice([0.25, 0.5], count)
        return Notes.of(scale[place], np.cumsum(length) - length, length, 100)
    scale = np.array([30, 32, 34, 37, 39, 42, 44, 46, 49, 51, 54, 56, 58])
    pitch = np.concatenate([np.sort(rng.choice(scale, 3, False)) for _ in range(count // 3)])
    return Notes.of(pitch, np.arange(len(pitch)) // 3 * 2, 2, 40)


def folder_of(style, folder, seeds, count=200, seconds_per_beat=0.5):
    for seed in seeds:
        write_midi(tune(style, seed, count), folder / f"{style} {seed}.mid", seconds_per_beat)
    return folder
