"""VPC peerings, with their routes and security-group rules."""
