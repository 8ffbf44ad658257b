# Written by `moorings init --ci gitlab`. docs/setup.md lists what else to set up.
# Keep this file in another project, and name it under Settings > CI/CD > CI/CD configuration
# file: a merge request can edit a pipeline in its own repository.
workflow:
  auto_cancel:
    on_new_commit: interruptible # Else an older preview could write the comment last.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

stages: [check, plan, apply]

variables:
  GIT_DEPTH: "0"
  VAULT_ADDR: https://vault.example.com
  MOORINGS_VAULT_AUTH: jwt
  MOORINGS_VAULT_AUTH_MOUNT: moorings
  MOORINGS_BACKEND: pulumi-cloud
  MOORINGS_ORG: example
  MOORINGS_VAULT_OUTPUT_PATH: outputs/moorings
  MOORINGS_ALLOWED_HOSTS: api.openshift.com,sso.redhat.com
  MOORINGS_ALLOWED_VAULT_PATHS: secrets/aws/netops,secrets/ocm/client

default:
  image:
    name: registry.example.com/moorings:latest
    entrypoint: [""]

.login:
  timeout: 3h # Also the life of an ID token, with which Moorings logs in again during a run.
  id_tokens:
    MOORINGS_VAULT_JWT:
      aud: https://vault.example.com

.read-only:
  extends: .login
  variables:
    MOORINGS_VAULT_ROLE: moorings-preview
    MOORINGS_READ_ONLY_LOGINS: '{"*": {"secret": "secrets/aws-read-only/{account}"}}'
    MOORINGS_READ_ONLY_ROLES: '{"*": "moorings-preview"}'
    PULUMI_ACCESS_TOKEN: $PULUMI_READ_TOKEN

validate:
  stage: check
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
  script:
    - moorings validate --gitlab-report code-quality.json
  artifacts:
    when: always
    reports:
      codequality: code-quality.json

preview:
  extends: .read-only
  stage: plan
  needs: [] # Also when `validate` fails, so that the comment says so.
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - moorings preview --as-merged --comment --out plan.json --resources
  artifacts:
    paths: [plan.json]
    expire_in: 30 days

# Names what a failed preview lacks. It is not manual, since whoever starts a job can set variables.
doctor:
  extends: .read-only
  stage: plan
  needs: [preview]
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: on_failure
      allow_failure: true
  script:
    - moorings doctor

apply:
  extends: .login
  stage: apply
  needs: [] # Also when `validate` fails, so that the request learns the result.
  resource_group: moorings
  environment: production
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "push"
  variables:
    MOORINGS_VAULT_ROLE: moorings-apply
    PULUMI_ACCESS_TOKEN: $PULUMI_WRITE_TOKEN
  script:
    - moorings apply --yes --reviewed --comment

# For when no reviewed plan holds. Without ACCEPT, it only shows the plan and the code to give.
accept a plan:
  extends: apply
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
      when: manual
      allow_failure: true
  variables:
    ACCEPT: ""
  script:
    - moorings apply --yes --accept "$ACCEPT" --comment

drift:
  extends: .read-only
  stage: check
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - moorings drift --who --detailed-exitcode
    - moorings preview --detailed-exitcode # Finds what was merged and never applied.
