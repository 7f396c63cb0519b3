"""Section 5.7 and appendix G: what Figures 3 to 7 show, from the models of one seed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from replication import command
from replication.apml import sec5_4_baselines
from replication.apml.learner import SHOTS, Stage, StageConfig, StageFiles, WritingConfig
from replication.apml.sec4_3_meta_learning import APML
from replication.apml.sec5_2_tasks import Benchmark
from replication.apml.sec5_3_free_energy import free_energy
from replication.apml.sec5_5_trials import Trial, written
from replication.configs import from_plain
from replication.learning.checkpoints import Checkpoint
from replication.learning.compute import Runtime
from replication.learning.params import Params, per_task, with_params
from replication.music import remi

SEGMENTS, STYLES = 200, 4  # in Figure 4


@dataclass(frozen=True, kw_only=True)
class Config(StageConfig):
    methods: dict[str, dict[str, Any]]  # the fields of each one's class
    cases: dict[str, dict[str, str]]  # each figure's `source` and `target`
    writing: WritingConfig


def run(
    files: StageFiles,
    checkpoint: str,
    trials: dict[str, str],
    output: str,
    config: Config,
    runtime: Runtime,
) -> None:
    stage = Stage.load(files, config, runtime)
    prior = Checkpoint.load(checkpoint, stage.compute.device).weights
    arrays: dict[str, np.ndarray] = {}
    scorer = from_plain(APML, {"stage": stage, **config.methods["apml"]})
    methods = {
        name: sec5_4_baselines.build(
            name, stage, own | {"rate": Trial.load(trials[name]).about["rate"]}
        )
        for name, own in config.methods.items()
    }
    about: dict[str, Any] = {}
    for number, (case, wanted) in enumerate(config.cases.items()):
        about[case], piece = case_of(stage.benchmark, number, **wanted)
        source = _opening(piece, config.writing.length // 2)
        support = stage.tokens(
            stage.benchmark.trial([about[case]["target"]], config.seed)[0][:, :SHOTS]
        )
        prime = stage.compute.tensor(source[None, None]).long()
        models = {name: method.adapt(prior, support) for name, method in methods.items()}
        pieces = {
            name: written(model, stage, prime, [case], config.writing)
            for name, model in models.items()
        }
        energy = free_energy(scorer, scorer.adapted(prior, support), pieces["apml"]).sum(0)
        arrays |= {f"{case}/{name}": piece[0, 0].cpu().numpy() for name, piece in pieces.items()}
        arrays[f"{case}/target"] = support[0, 0, : config.writing.length].cpu().numpy()
        arrays |= {f"{case}/source": source, f"{case}/energy": energy[0, 0]}
        if "step/guided" not in arrays:
            # Figure 5: the choice of the middle one of the pitches that APML wrote.
            pitches = np.flatnonzero(remi.is_kind(arrays[f"{case}/apml"][len(source) :], "Pitch"))
            before = pieces["apml"][..., : len(source) + pitches[len(pitches) // 2 :][:1].sum()]
            both = {"guided": models["apml"], "plain": replace(models["apml"], strength=0)}
            arrays |= {
                f"step/{k}": x.logits(before)[0, 0, -1].cpu().numpy() for k, x in both.items()
            }
    about["segments"], states = _final_states(scorer, prior, config.writing.length)
    Trial(about, arrays | states).save(output)


def case_of(
    benchmark: Benchmark, number: int, source: str, target: str
) -> tuple[dict[str, str], np.ndarray]:
    """What a case study shows, and its source. Other sources or longer chunks may leave out the
    music that was asked for; then some of the largest styles stand in, and the note says so."""
    table, note = benchmark.pieces.table, ""
    titles = table["style"] + ": " + table["title"]

    def large(split: str) -> str:
        sizes = benchmark.tasks["chunks"][benchmark.names(split)].nlargest(number + 1)
        return sizes.index[-1]

    matching = titles[titles.str.contains(source, regex=False)]
    if matching.empty:
        matching = titles[table["style"] == large("train")]
        note += f" No piece is called {source!r}, so another stands in."
    if target not in benchmark.tasks.index:
        note += f" {target!r} is no task in this run, so another stands in."
        target = large("test")
    about = {"source": matching.iloc[0], "target": target, "note": note}
    return about | {"split": benchmark.tasks["split"][target]}, benchmark.pieces[matching.index[0]]


def _opening(piece: np.ndarray, most: int) -> np.ndarray:
    """Up to and with a bar line, if one is near."""
    piece = piece[:most]
    last_bar = np.flatnonzero(piece == remi.BAR)[-1]
    return piece[: last_bar + 1] if last_bar > len(piece) // 2 else piece


@torch.no_grad()
def _final_states(
    scorer: APML, prior: Params, length: int
) -> tuple[list[str], dict[str, np.ndarray]]:
    """The largest test style of each family. An untrained core is the control."""
    stage, found = scorer.stage, dict[str, list[np.ndarray]]()
    test = stage.benchmark.tasks.query("split == 'test'").sort_values("chunks", ascending=False)
    styles = test.groupby("family").cumcount().sort_values(kind="stable").index[:STYLES]
    chunks = stage.benchmark.chunks.sample(frac=1, random_state=stage.random("segments"))
    chunks = chunks[chunks["style"].isin(styles)].groupby("style").head(SEGMENTS // STYLES)
    untrained = scorer.untrained.to(stage.compute.device).state_dict()
    tokens = stage.tokens(chunks.index.to_numpy())[None, :, :length]
    for part in tokens.split(SEGMENTS // STYLES, 1):
        beliefs = stage.features(part)[..., : -remi.VOCABULARY]
        for name, weights in (("trained", prior), ("untrained", untrained)):
            last = scorer.guide(with_params(scorer.untrained, per_task(weights, 1)), beliefs, None)[
                1
            ]
            found.setdefault(f"states/{name}", []).append(last[-1, 0].cpu().numpy())
    return list(chunks["style"]), {name: np.concatenate(parts) for name, parts in found.items()}


if __name__ == "__main__":
    command.main(run)
