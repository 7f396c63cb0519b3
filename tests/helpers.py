import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from snakemake.api import SnakemakeApi
from snakemake.settings.enums import Quietness
from snakemake.settings.types import ConfigSettings, OutputSettings, ResourceSettings

from replication.claims.outputs import Outputs
from replication.corpora.encode import published
from replication.corpora.published import DataPlace
from replication.fewshot.network import Network
from replication.fewshot.torch_arrays import initial_weights, torch_network
from replication.files import read_yaml
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Runtime
from replication.learning.seeding import seeded
from replication.music.midi import write_midi
from replication.music.notes import Notes
from replication.workflow.results import Results

ROOT = Path(__file__).parents[1]
RELEASED_GENERATOR = ROOT / "tests/release_0_3/generator.safetensors"  # it knows no bars or parts
CPU = Runtime("cpu", validate_every=5)
NOWHERE = "'file:///nowhere'"
OFFLINE = (
    f"sources={{lakh: {NOWHERE}, maestro: {NOWHERE}, musicnet: {NOWHERE}, "
    f"musicnet_weights: {NOWHERE}, giantmidi: {NOWHERE}, piano_midi_de: {NOWHERE}, "
    f"weimar: {NOWHERE}}}"
)


def perturbed(checkpoint, folder, size):
    model, rng = Checkpoint.load(checkpoint), torch.Generator().manual_seed(0)
    for weight in model.weights.values():
        weight += size * torch.randn(weight.shape, generator=rng)
    model.save(folder / "perturbed.safetensors")
    return folder / "perturbed.safetensors"


def table_files(folder):
    return Outputs([f"{folder}/t.{ending}" for ending in ("csv", "md", "tex")])


def encode_published(path, name, data):
    pinned = read_yaml(ROOT / "config/tokens.yaml")[f"{name}.muml-{name}"]
    published(path, name, f"muml-{name}", pinned, DataPlace(data, {name: "file:///nowhere"}))


def snakemake_command(folder, *arguments, config=(), root=ROOT):
    command = [sys.executable, "-m", "snakemake", "-s", root / "Snakefile", "-d", folder]
    return [*command, *arguments, "--config", OFFLINE, "device=cpu", *config]


def snakemake(folder, *arguments, config=(), succeeds=True, root=ROOT):
    done = subprocess.run(
        snakemake_command(folder, *arguments, config=config, root=root),
        cwd=root,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def rules_run(printed):
    """From Snakemake's table of job counts."""
    return set(re.findall(r"^(\w+) +\d+$", printed, re.MULTILINE)) - {"total"}


def parsed(folder, **overrides):
    """The Snakefile's names, such as `result`, under these settings. It runs no job."""
    with SnakemakeApi(OutputSettings(quiet={Quietness.ALL})) as api, mock.patch.dict(os.environ):
        settings = {"config_settings": ConfigSettings(config=overrides), "workdir": folder}
        workflow = api.workflow(ResourceSettings(cores=1), snakefile=ROOT / "Snakefile", **settings)
        return SimpleNamespace(**workflow._workflow.globals)


def planned(folder, target, **overrides):
    """How each file that a rule needs would be made, by file."""
    names = parsed(folder, **overrides)
    results = Results.by_prefix["demo/" if target.startswith("demo_") else ""]
    with contextlib.chdir(folder):
        return {k: x for k, x in results.lineage(names.outputs_of(target)).items() if x}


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


CODE = [
    "Snakefile",
    "environment.yml",
    "config",
    "profiles",
    "replication",
    "rules",
    "tables/recorded",
    "tables/reported",
    "weights",
]


def copy_code(folder):
    folder.mkdir(exist_ok=True)
    for name in CODE:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    return folder


class Copy:
    """Of the code and the demo's results, as if `.snakemake/` had been removed."""

    def __init__(self, demo, folder):
        self.root = shutil.copytree(
            demo, folder / "copy", ignore=shutil.ignore_patterns(".snakemake")
        )
        copy_code(self.root)

    def run(self, *arguments, **options):
        return snakemake(self.root, *arguments, root=self.root, **options)

    def pending(self, *arguments, **options):
        return {
            x.removeprefix("demo_")
            for x in rules_run(self.run(*arguments or ["demo"], "-n", **options))
        }

    def edit(self, file, old, new):
        path = self.root / ("" if file.startswith("rules/") else "replication") / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def read(self, pattern):
        return {x.name: x.read_bytes() for x in self.root.glob(f"demo/{pattern}")}


def noisy_network(size):
    """Untrained, but with no weight at 0, so that every input has an effect."""
    with seeded(0):
        weights = {
            k: (x + 0.05 * torch.randn_like(x)).numpy() for k, x in initial_weights(size).items()
        }
    return Network(size, weights)


def on_torch(network):
    return torch_network(network.size, {k: torch.from_numpy(x) for k, x in network.weights.items()})
