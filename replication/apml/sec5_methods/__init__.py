"""Section 5.4 and appendix F: APML, its ablations and its ten baselines, on one backbone.

The baselines are the appendix's adaptations, not the original systems.
"""

from typing import Any

from replication.apml.sec5_methods.aesthetic import (
    APML,
    MAMLMusic,
    WithoutCore,
    WithoutMetaLearning,
)
from replication.apml.sec5_methods.cyclegan import CycleGAN
from replication.apml.sec5_methods.encoders import Groove2Groove, PopMAG
from replication.apml.sec5_methods.method import Method, Stage
from replication.apml.sec5_methods.reading import InContext, MusicTransformer, Stylus, Unadapted
from replication.apml.sec5_methods.tuning import FineTuning, PromptTuning, Reptile

METHODS: dict[str, type[Method]] = {
    "music_transformer": MusicTransformer,
    "popmag": PopMAG,
    "stylus": Stylus,
    "groove2groove": Groove2Groove,
    "cyclegan": CycleGAN,
    "maml_music": MAMLMusic,
    "reptile": Reptile,
    "fine_tuning": FineTuning,
    "in_context": InContext,
    "prompt_tuning": PromptTuning,
    "apml": APML,
    "without_core": WithoutCore,
    "without_meta_learning": WithoutMetaLearning,
    "unadapted": Unadapted,
}


def build(name: str, stage: Stage, settings: dict[str, Any]) -> Method:
    return METHODS[name](stage, **settings)
