"""A local cloud for the demo, the tests and rehearsals. Only its own commands import it."""
