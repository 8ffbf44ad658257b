"""The commands that inspect or repair stacks."""
