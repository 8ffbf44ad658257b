"""`init --ci`: the pipeline, and the policies and scripts that give it access."""
