"""VPC peerings, with their routes and security-group rules."""

NAME = "vpc-peerings"
OLD_NAME = "terraform-vpc-peerings"
