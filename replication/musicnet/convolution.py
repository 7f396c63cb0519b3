"""A strided convolution with long filters, as short Fourier transforms and matrix products.

The stride splits signal and filters into phases, and each phase is cut into blocks of 64 taps.
A block's 64 outputs then come from one transform of 128 points, at an eighth of the direct cost.
"""

import math

import torch
from torch import Tensor

BLOCK = 64
POINTS, BINS = 2 * BLOCK, BLOCK + 1


def filter_spectra(filters: Tensor, stride: int, dtype: torch.dtype) -> Tensor:
    """From (tap, filter) to (bin, real or imaginary * block * phase, filter)."""
    blocks = filters.to(dtype).view(-1, BLOCK, stride * filters.shape[1]).transpose(0, 1)
    spectra = _waves(filters.device).to(dtype).flatten(0, 1) @ blocks.flatten(1)
    return spectra.view(BINS, -1, filters.shape[1])


def convolve(windows: Tensor, spectra: Tensor, stride: int, outputs: int) -> Tensor:
    """As `conv1d`, for (window, sample). Output `64 * tile + n` is at (n, window, tile, filter)."""
    tiles, blocks = -(-outputs // BLOCK), spectra.shape[1] // (2 * stride)
    # Only outputs that are not wanted reach past a window's end, or short of it.
    wanted = (tiles + blocks) * BLOCK * stride
    phases = torch.nn.functional.pad(windows, (0, wanted - windows.shape[1]))
    frames = phases.view(len(windows), -1, stride).unfold(1, POINTS, BLOCK)
    spectrum = torch.fft.rfft(frames).permute(3, 0, 1, 2)  # (bin, window, frame, phase)
    real, imaginary = (
        part.to(spectra.dtype).contiguous().unfold(2, blocks, 1).transpose(3, 4).flatten(3)
        for part in (spectrum.real, spectrum.imag)
    )
    # The real and imaginary parts of the signal times the filter's conjugate.
    rows = torch.stack([torch.cat([real, imaginary], -1), torch.cat([imaginary, -real], -1)], 1)
    products = torch.bmm(rows.flatten(1, 3), spectra).view(2 * BINS, -1)

    twice = torch.full((BINS, 1, 1), 2 / POINTS, device=windows.device)
    twice[0] = twice[-1] = 1 / POINTS  # every other bin stands for its mirror image too
    inverse = (twice * _waves(windows.device)).flatten(0, 1).mT[:outputs].to(spectra.dtype)
    return (inverse @ products).view(len(inverse), len(windows), tiles, -1)


def _waves(device: torch.device) -> Tensor:
    """The transform of a block: (bin, real or imaginary, tap)."""
    turns = torch.arange(BINS, device=device)[:, None] * torch.arange(BLOCK, device=device) % POINTS
    angles = turns * (2 * math.pi / POINTS)
    return torch.stack([angles.cos(), -angles.sin()], 1)
