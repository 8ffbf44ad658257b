"""Plans stacks, checks the plans, and applies those that pass."""
