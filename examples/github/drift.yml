# Written by `moorings init --ci github`.
# It fails when the cloud differs from the last apply, or something was merged and never applied.
name: drift

on:
  schedule:
    - cron: "23 * * * *"
  workflow_dispatch:

permissions: {}

jobs:
  drift:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write # Moorings logs in with the job's ID token.
    container:
      image: registry.example.com/moorings:latest
      options: --user root
    env:
      VAULT_ADDR: https://vault.example.com
      MOORINGS_VAULT_AUTH: jwt
      MOORINGS_VAULT_AUTH_MOUNT: moorings
      MOORINGS_BACKEND: pulumi-cloud
      MOORINGS_ORG: example
      MOORINGS_VAULT_OUTPUT_PATH: outputs/moorings
      MOORINGS_ALLOWED_HOSTS: api.openshift.com,sso.redhat.com
      MOORINGS_ALLOWED_VAULT_PATHS: secrets/aws/netops,secrets/ocm/client
      MOORINGS_VAULT_ROLE: moorings-preview
      MOORINGS_READ_ONLY_LOGINS: '{"*": {"secret": "secrets/aws-read-only/{account}"}}'
      MOORINGS_READ_ONLY_ROLES: '{"*": "moorings-preview"}'
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_READ_TOKEN }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: moorings drift --who --detailed-exitcode
      - run: moorings preview --detailed-exitcode
        if: ${{ !cancelled() }}
