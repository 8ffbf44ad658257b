"""Renders every file of a pipeline."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2

from moorings.inventory.identity import JOB_AUDIENCE
from moorings.problems import Failure
from moorings.starter.ci import iam, variables, vault
from moorings.starter.ci.design import Design
from moorings.support.grouping import grouped

FOLDER = ".moorings/ci"
WORKFLOWS = tuple(f".github/workflows/{name}.yml" for name in ("preview", "apply", "drift"))
GITLAB_FILE = "moorings.gitlab-ci.yml"

_PLAIN_YAML = re.compile(r"[A-Za-z][\w./:,@*-]*[\w*]", re.ASCII)
_YAML_WORDS = ("yes", "no", "on", "off", "true", "false", "null")


def own_folder(inventory_path: str) -> str:
    return str(PurePosixPath(inventory_path, FOLDER))


def files_of(design: Design, principals: Sequence[iam.Principal]) -> dict[str, str]:
    """Returns the text of each file, by its path from the top of the repository."""
    render, answers = _Renderer(design, principals), design.answers
    own = {"aws.sh": render("aws.sh"), "doctor.sh": render("doctor.sh")}
    if design.uses_vault:
        own |= {
            "vault.sh": render("vault.sh"),
            "vault-preview.hcl": vault.preview_policy(design),
            "vault-apply.hcl": vault.apply_policy(design),
            "vault-preview-role.json": as_json(vault.preview_role(answers)),
            "vault-apply-role.json": as_json(vault.apply_role(answers)),
        }
    for principal in principals:
        own[f"{principal.file}.json"] = as_json(iam.policy_of(principal, design))
        if principal.kind == "role" and principal.is_made:
            own[f"{principal.file}-trust.json"] = as_json(iam.trust_of(principal, design))
    if answers.forge == "gitlab":
        pipeline = {f"{own_folder(design.inventory_path)}/{GITLAB_FILE}": render(GITLAB_FILE)}
    else:
        pipeline = {path: render(PurePosixPath(path).name) for path in WORKFLOWS}
    folder = own_folder(design.inventory_path)
    return pipeline | {f"{folder}/{name}": text for name, text in own.items()}


def as_json(document: object) -> str:
    return json.dumps(document, indent=2) + "\n"


class _Renderer:
    def __init__(self, design: Design, principals: Sequence[iam.Principal]) -> None:
        self._forge = design.answers.forge
        # The usual braces mean something to GitHub and to the shell.
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            block_start_string="<%",
            block_end_string="%>",
            variable_start_string="<<",
            variable_end_string=">>",
            comment_start_string="<#",
            comment_end_string="#>",
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        self._templates.filters |= {"yaml": self._as_yaml, "sh": shlex.quote}
        depth = len(PurePosixPath(own_folder(design.inventory_path)).parts)
        self._values: dict[str, Any] = {
            "design": design,
            "answers": design.answers,
            "common": variables.for_all_jobs(design),
            "preview": variables.for_previews(design),
            "apply": variables.for_applies(design),
            "environment": vault.ENVIRONMENT,
            "mounts": vault.mounts(design),
            "accounts": grouped((each.account_id, each) for each in principals if each.is_made),
            "partitions": sorted({each.partition for each in principals}),
            "audience": JOB_AUDIENCE,
            "to_top": "/".join([".."] * depth),
        }

    def __call__(self, name: str) -> str:
        return self._templates.get_template(f"{name}.jinja").render(self._values)

    def _as_yaml(self, text: str) -> str:
        """Returns a scalar that both YAML and the forge take for just this text."""
        if self._forge == "gitlab":
            text = text.replace("$", "$$")
        elif "${{" in text:
            message = f"GitHub would evaluate `{text[:120]}`"
            raise Failure.of("not_allowed", message, "Use a value without `${{`.")
        if _PLAIN_YAML.fullmatch(text) and text.lower() not in _YAML_WORDS:
            return text
        if text.isprintable():
            return "'" + text.replace("'", "''") + "'"
        return json.dumps(text)
