# Written by `moorings init --ci`: see docs/setup.md.

# The outputs.
path "outputs/data/moorings/*" {
  capabilities = ["create", "read", "update", "delete"]
}

# The accounts' keys.
path "secrets/data/aws/*" {
  capabilities = ["read"]
}

# Cloudflare's tokens.
path "secrets/data/cloudflare/*" {
  capabilities = ["read"]
}

# The clusters' tokens, to write Secrets.
path "secrets/data/clusters/*" {
  capabilities = ["read"]
}

# The OCM client, which finds the clusters' roles.
path "secrets/data/ocm/*" {
  capabilities = ["read"]
}

# The state's key.
path "transit/encrypt/moorings" {
  capabilities = ["update"]
}
path "transit/decrypt/moorings" {
  capabilities = ["update"]
}
