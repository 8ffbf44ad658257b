# Written by `moorings init --ci`: see docs/setup.md.

# The read-only keys and tokens.
path "secrets/data/aws-read-only/*" {
  capabilities = ["read"]
}
path "secrets/data/cloudflare-read-only/*" {
  capabilities = ["read"]
}

# The OCM client, which finds the clusters' roles.
path "secrets/data/ocm/*" {
  capabilities = ["read"]
}

# The peerings' outputs. Those of resources hold keys.
path "outputs/data/moorings/terraform-vpc-peerings/*" {
  capabilities = ["read"]
}
