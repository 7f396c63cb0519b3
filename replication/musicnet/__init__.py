"""Simões et al. (2022): fine-tuning transcription models by composer, on MusicNet."""
