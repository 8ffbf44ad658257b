"""The process that serves the emulated AWS (moto) and the OCM stand-in."""
