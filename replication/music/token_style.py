"""The style features of windows of tokens."""

import numpy as np

from replication.music.encodings import ENCODINGS
from replication.music.features import Features, features
from replication.music.notes import Notes

FEATURES = ["PR", "PS", "TP", "PCH", "PCTM", "NLH", "NLTM"]  # the seven of MuML's Tables 3 and 5


def decoded(tokens: np.ndarray, encoding: str) -> Notes:
    return ENCODINGS[encoding].decode(tokens.reshape(-1, 3))


def style_of(pieces: np.ndarray | list[np.ndarray], encoding: str) -> Features:
    found = features([decoded(tokens, encoding) for tokens in pieces])
    return {name: found[name] for name in FEATURES}
