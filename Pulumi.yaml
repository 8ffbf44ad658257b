name: moorings
description: Cloud networks kept equal to a git inventory. Run it through `moorings pulumi`.
runtime: python
main: stacks/
