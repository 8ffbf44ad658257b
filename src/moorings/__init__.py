"""Keeps cloud networks equal to what a git inventory declares."""

__version__ = "0.1.0"
