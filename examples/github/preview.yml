# Written by `moorings init --ci github`. docs/setup.md lists what else to set up.
# `pull_request_target` runs this file as the default branch has it, so a pull request cannot edit
# the guards below. Its files are only read as data: add no step that runs any of them.
# The checkout action refuses a pull request from a fork, so those get no plan.
name: preview

on:
  pull_request_target:
    branches:
      - main

permissions: {}

concurrency:
  group: moorings-preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  preview:
    runs-on: ubuntu-latest
    permissions:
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
      MOORINGS_VAULT_ROLE: moorings-preview
      MOORINGS_READ_ONLY_LOGINS: '{"*": {"secret": "secrets/aws-read-only/{account}"}}'
      MOORINGS_READ_ONLY_ROLES: '{"*": "moorings-preview"}'
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_READ_TOKEN }}
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - id: preview
        run: moorings preview --as-merged --comment --out plan.json --resources
        if: ${{ !cancelled() }} # Also after a failed checkout, so that no old "ready" stays.
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan-${{ github.event.pull_request.head.sha }}
          path: plan.json
      - run: moorings validate --github-annotations
        if: ${{ !cancelled() }}
      - run: moorings doctor
        if: ${{ !cancelled() && steps.preview.outcome == 'failure' }}
