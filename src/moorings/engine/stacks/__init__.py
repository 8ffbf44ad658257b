"""Finds, reads and edits stacks."""
