"""What namespaces list for other systems to build."""

BUILT_ELSEWHERE = ("module-poc", "msk-connect", "rds-proxy", "vpc-endpoint", "vpc-endpoint-service")
"""Kinds of AWS resource that only External Resources v2 builds, and `terraform-resources` never."""
