"""What an integration and the engine know of each other, and the names and values in state."""
