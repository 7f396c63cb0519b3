"""Section 5.4 and appendix F: APML, its ablations and its ten baselines, on one backbone.

The baselines are the appendix's adaptations, not the original systems.
"""

from typing import Any

from replication.apml.learner import Learner, Stage
from replication.apml.sec4_1_lookahead import Equation5
from replication.apml.sec4_3_meta_learning import APML, SecondOrderAPML, WithoutMetaLearning
from replication.apml.sec5_4_baselines.cyclegan import CycleGAN
from replication.apml.sec5_4_baselines.encoders import Groove2Groove, PopMAG
from replication.apml.sec5_4_baselines.guided import (
    MAMLMusic,
    Oracle,
    SecondOrderMAMLMusic,
    WithoutCore,
)
from replication.apml.sec5_4_baselines.prompting import (
    InContext,
    MusicTransformer,
    Stylus,
    Unadapted,
)
from replication.apml.sec5_4_baselines.tuning import FineTuning, PromptTuning, ReptileBackbone
from replication.configs import from_plain

METHODS: dict[str, type[Learner]] = {
    "music_transformer": MusicTransformer,
    "popmag": PopMAG,
    "stylus": Stylus,
    "groove2groove": Groove2Groove,
    "cyclegan": CycleGAN,
    "maml_music": MAMLMusic,
    "reptile": ReptileBackbone,
    "fine_tuning": FineTuning,
    "in_context": InContext,
    "prompt_tuning": PromptTuning,
    "apml": APML,
    "without_core": WithoutCore,
    "without_meta_learning": WithoutMetaLearning,
    "apml_second_order": SecondOrderAPML,
    "maml_music_second_order": SecondOrderMAMLMusic,
    "apml_equation5": Equation5,
    "oracle": Oracle,
    "unadapted": Unadapted,
}


def build(name: str, stage: Stage, settings: dict[str, Any]) -> Learner:
    return from_plain(METHODS[name], {"stage": stage, **settings})
