"""Models as researchers write them, from stock layers, and some with the usual mistakes."""

import torch
import torch.nn.functional as F
from torch import nn


class Gru(nn.Module):
    def __init__(self, width=16, bidirectional=False, batch_first=True):
        super().__init__()
        self.embed = nn.Embedding(128, width)
        options = {"bidirectional": bidirectional, "batch_first": batch_first}
        self.gru = nn.GRU(width, width, 2, dropout=0.1, **options)
        self.output = nn.Linear(width * (1 + bidirectional), 128)

    def forward(self, tokens):
        return self.output(self.gru(self.embed(tokens))[0])


class Encoder(nn.Module):
    """With a table of positions, a buffer and tied weights."""

    def __init__(self, width=16, length=11, causal=True, depth=2):
        super().__init__()
        self.embed, self.position = nn.Embedding(128, width), nn.Embedding(length, width)
        layer = nn.TransformerEncoderLayer(width, 2, 32, batch_first=True)
        self.encoder, self.causal = nn.TransformerEncoder(layer, depth), causal
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(length))
        self.output = nn.Linear(width, 128)
        self.output.weight = self.embed.weight

    def forward(self, tokens):
        time = tokens.shape[1]
        x = self.embed(tokens) + self.position.weight[:time]
        mask = self.mask[:time, :time] if self.causal else None
        return self.output(self.encoder(x, mask, is_causal=self.causal))


class Convolution(nn.Module):
    """With a frozen parameter, an unused one, and an output layer that starts at zero."""

    def __init__(self, width=16, ahead=0, vocabulary=128, batch_norm=False):
        super().__init__()
        self.embed, self.ahead = nn.Embedding(128, width), ahead
        self.shift = nn.Parameter(torch.randn(width), requires_grad=False)
        self.unused = nn.Parameter(torch.ones(3))
        norm = nn.BatchNorm1d(width) if batch_norm else nn.Identity()
        self.layers = nn.Sequential(nn.Conv1d(width, width, 3), norm, nn.GELU(), nn.Dropout(0.1))
        self.output = nn.Linear(width, vocabulary)
        nn.init.zeros_(self.output.weight)

    def forward(self, tokens):
        x = F.pad((self.embed(tokens) + self.shift).mT, (2 - self.ahead, self.ahead))
        return self.output(self.layers(x).mT)
