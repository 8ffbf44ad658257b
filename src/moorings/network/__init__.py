"""Values that describe a VPC, and the rules by which AWS routes and filters its traffic."""
