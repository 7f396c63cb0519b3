"""Devices, checkpoints, training, meta-learning and sampling. Knows nothing of MIDI."""
