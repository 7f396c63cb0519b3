import torch

from replication.learning.checkpoints import Checkpoint


def perturbed(checkpoint, folder, size):
    model, rng = Checkpoint.load(checkpoint), torch.Generator().manual_seed(0)
    for weight in model.weights.values():
        weight += size * torch.randn(weight.shape, generator=rng)
    model.save(folder / "perturbed.safetensors")
    return folder / "perturbed.safetensors"
