# Written by `moorings init --ci github`. It applies the plan that a merged pull request showed.
# When no reviewed plan holds, start it by hand: first without a code, to see the plan and its code.
name: apply

on:
  push:
    branches:
      - main
  workflow_dispatch:
    inputs:
      accept:
        description: The code of the plan to apply. Leave it empty to only see the plan.
        type: string
        required: false

permissions: {}

concurrency:
  group: moorings-apply
  queue: max # Otherwise GitHub drops all waiting runs but the newest.

jobs:
  apply:
    environment: production # No job without it gets credentials that can write.
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
      pull-requests: write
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
      MOORINGS_VAULT_ROLE: moorings-apply
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_WRITE_TOKEN }}
      GITHUB_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: moorings apply --yes --reviewed --comment
        if: github.event_name == 'push'
      - run: moorings apply --yes --accept "$ACCEPT" --comment
        if: github.event_name == 'workflow_dispatch'
        env:
          ACCEPT: ${{ inputs.accept }}
