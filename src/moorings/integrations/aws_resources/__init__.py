"""The databases, buckets and other AWS resources that namespaces list, with their Secrets."""

NAME = "aws-resources"
OLD_NAME = "terraform-resources"

OWNER = "terraform_resources"
"""The owner that tags and annotations name. Existing resources and Secrets carry it already."""
OWNER_VERSION = "0.5.5"

NOT_SUPPORTED = "not_supported"
