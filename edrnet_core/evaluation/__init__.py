"""Scoring and timing, without PyTorch."""
