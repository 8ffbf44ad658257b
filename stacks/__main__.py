"""The program of every stack, for the plain CLI: `moorings pulumi STACK -- preview`."""

from moorings.engine.program import run_prepared

run_prepared()
