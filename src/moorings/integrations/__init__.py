"""One folder per integration. `registry` lists them, and the engine knows none by name."""
