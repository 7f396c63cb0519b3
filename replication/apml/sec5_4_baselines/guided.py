"""The methods that guide the backbone as APML does, but adapt by the NLL."""

import torch
from torch import Tensor

from replication.apml.sec4_1_core import Core
from replication.apml.sec4_3_meta_learning import APML
from replication.learning.fast.linear import linear
from replication.learning.params import Params
from replication.music.remi import VOCABULARY


class MAMLMusic(APML):
    """Both loops minimise the NLL. By the paper's words this is also Table 2's NLL objective."""

    def inner_loss(self, core: Core, features: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
        push, _ = self.guide(core, features[..., :-VOCABULARY], None)
        return self.guided_nll(push, features, tokens)

    outer_loss = inner_loss


class WithoutCore(MAMLMusic):
    """Table 6's meta-learned adapter: the context vector itself is projected on to the logits."""

    def initial_weights(self, start: Params) -> dict[str, Tensor]:
        adapter = {name: weight for name, weight in start.items() if name.startswith("adapter")}
        return adapter | {"guidance": torch.zeros(VOCABULARY, self.core.context)}

    def guide(self, core: Core, beliefs: Tensor, last: Tensor | None) -> tuple[Tensor, Tensor]:
        contexts = core.adapter(beliefs)
        return linear(contexts, core.guidance), contexts[:, :, -1]
