"""Random edits, outside changes, faults and kills, checked against an independent model."""
