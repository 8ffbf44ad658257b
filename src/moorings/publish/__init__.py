"""Brings stacks' outputs to where they are read."""
