"""Clients of services. Each turns its errors into a `Failure` that names the call."""
