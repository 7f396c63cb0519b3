"""Reported values, ranges and verdicts, their statistics, and the report."""
