"""Stacks, workers, the plan and the gate. It knows integrations only by their protocol."""
