"""A `pulumi-resource-aws` plugin that passes every call to the real Terraform AWS provider.

It knows no resource. It maps names and types between the two schemas, and nothing else.
"""
