"""Encore: a replication suite for few-shot music modelling."""

__version__ = "0.1.0"
