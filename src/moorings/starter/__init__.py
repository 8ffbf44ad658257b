"""What `moorings init` writes: a first inventory, schemas for editors, and a pipeline."""
