"""What `init --ci` says: the files, the values to review, and every step that is left."""

import os
import shlex
from collections.abc import Iterator

from moorings.settings.model import PREFIX
from moorings.starter.ci import variables
from moorings.starter.ci.design import Design
from moorings.starter.ci.files import GITLAB_FILE, own_folder
from moorings.starter.ci.run import Pipeline
from moorings.starter.ci.vault import ENVIRONMENT
from moorings.support.words import count, printable


def pipeline_lines(pipeline: Pipeline) -> Iterator[str]:
    yield from map(printable, _lines(pipeline))


def _lines(pipeline: Pipeline) -> Iterator[str]:
    outcome, design = pipeline.outcome, pipeline.design
    yield (
        f"Wrote {count(len(outcome.written), 'file')} in {pipeline.top}; "
        f"{len(outcome.unchanged)} were up to date."
    )
    yield from (f"  {name}" for name in outcome.written)
    yield from (f"  {name} (removed)" for name in outcome.removed)
    yield ""
    yield "Check these. The jobs get their credentials from them, or send credentials there:"
    answers, common = design.answers, variables.for_all_jobs(design)
    yield f"  project  {answers.project}, branch {answers.branch}"
    yield f"  image    {answers.image}"
    yield f"  state    {design.settings.backend}"
    yield from [f"  Vault    {answers.vault}"] if design.uses_vault else ()
    yield f"  hosts    {common[f'{PREFIX}ALLOWED_HOSTS']}"
    yield ""
    yield "Give the jobs their access, as an administrator:"
    yield from (f"  {line}" for line in _access_steps(pipeline))
    yield ""
    yield f"Then connect {'GitLab' if answers.forge == 'gitlab' else 'GitHub'}:"
    yield from (f"  {line}" for line in _forge_steps(design))
    yield ""
    yield f"When the inventory has grown, run `moorings init --ci {answers.forge}` again."


def _access_steps(pipeline: Pipeline) -> Iterator[str]:
    design, needs = pipeline.design, pipeline.design.needs
    folder = pipeline.top / own_folder(design.inventory_path)

    def script(name: str) -> str:
        return f"sh {shlex.quote(os.path.relpath(folder / name))}"

    if design.uses_vault:
        yield script("vault.sh")
    names = {login.uid: f"{login.uid} ({login.account})" for login in needs.logins}
    accounts = sorted({each.account_id for each in pipeline.principals if each.is_made})
    if accounts:
        listed = ", ".join(names.get(uid, uid) for uid in accounts)
        yield f"{script('aws.sh')} PROFILE...    # a profile for each of {listed}"
    for each in pipeline.principals:
        for caller in sorted(each.trusted) if not each.is_made else ():
            if ":role/" in caller:
                yield f"Let {each.arn} trust {caller}."
    for cluster, grant in sorted(needs.grants, key=lambda key: (key[0], key[1].user_arn)):
        user = f"{grant.user_arn.partition(':user/')[0]}:user/{design.answers.name('preview')}"
        yield f"In OCM, grant `read-only` on cluster {cluster} to {user}."
    for name in sorted(needs.cloudflare):
        path = shlex.quote(design.read_only_path("cloudflare", name))
        yield f"In Cloudflare, make a token for {name} with only Read permissions, and store it:"
        yield f"  vault kv put {path} account_id=ID api_token=-"
    for path in sorted({s.path for s in needs.secrets if s.purpose in ("ocm", "github")}):
        yield f"See that the login in {path} can only read: previews use it too."
    yield script("doctor.sh")


def _forge_steps(design: Design) -> Iterator[str]:
    answers, folder = design.answers, own_folder(design.inventory_path)
    if answers.forge == "gitlab":
        other = f"{answers.project_path}-ci"
        yield f"Push {folder}/{GITLAB_FILE} to a second project, such as {other}."
        yield f"Set the CI/CD configuration file to {GITLAB_FILE}@{other}."
        yield f"Protect the branch {answers.branch}. Let only Maintainers use pipeline variables."
        yield "Add the variable GITLAB_TOKEN: an access token with scope api and role Reporter."
    else:
        yield f"Make the environment {ENVIRONMENT}, for the branch {answers.branch} only."
    kind = "variable" if answers.forge == "gitlab" else "secret"
    for_apply = f"for the environment {ENVIRONMENT} only"
    if design.uses_pulumi_cloud:
        yield f"Add the {kind} PULUMI_READ_TOKEN, and PULUMI_WRITE_TOKEN {for_apply}."
    if design.uses_passphrase:
        scope = "for all jobs" if design.needs.has_secrets_in_state else for_apply
        yield f"Add the {kind} PULUMI_CONFIG_PASSPHRASE, {scope}."
    scheme = (design.settings.backend or "").partition("://")[0]
    if scheme not in ("s3", "file", "account-bucket") and not design.uses_pulumi_cloud:
        yield f"Give the jobs credentials for the {scheme} backend, read-only ones for previews."
    yield f"Commit what was written to {answers.branch}, then open a request."
