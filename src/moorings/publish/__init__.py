"""Publishes stacks' outputs to Vault and Kubernetes."""
