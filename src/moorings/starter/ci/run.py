"""Reads the inventory and its settings, and writes the pipeline for them."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from moorings.integrations import registry
from moorings.inventory import Inventory
from moorings.inventory.models import InventorySettings
from moorings.inventory.placeholders import placeholders_in
from moorings.operations.access.needs import needs_of
from moorings.operations.validation import validate
from moorings.problems import Failure, Problem, errors_in, noted_in
from moorings.publish.secret_checks import check_secrets
from moorings.settings import FILE_NAME, Settings, load_settings
from moorings.settings.model import PREFIX
from moorings.settings.sources import refused_by_guards
from moorings.starter.ci import iam, record, variables
from moorings.starter.ci.answers import Forge, answers_from, repository_of
from moorings.starter.ci.design import Design, cautions, completed, uses_vault
from moorings.starter.ci.files import FOLDER, files_of, own_folder

_LONGEST_POLICY = {"user": 6144, "role": 10240}


@dataclass(frozen=True)
class Pipeline:
    design: Design
    principals: Sequence[iam.Principal]
    top: Path
    """The top of the repository."""
    outcome: record.Outcome
    warnings: Sequence[Problem]


def write_pipeline(
    forge: Forge, folder: Path | None, options: Mapping[str, str], flags: Mapping[str, Any]
) -> Pipeline:
    """Writes or refreshes the files. `options` are `Answers`, and `flags` are settings."""
    usual, root = _locate(folder)
    before = record.read_record(root / FOLDER / record.NAME)
    remembered = {name: value for name, value in before.settings.items() if _is_unset(name)}
    given = {k: v for k, v in (remembered | dict(flags)).items() if k in variables.CARRIED}
    settings = load_settings(usual.file, **given)
    inventory = registry.inventory(settings.model_copy(update={"inventory": root}))
    if refused := errors_in(check_secrets(inventory, settings)):
        raise Failure(*refused)

    needs, top = needs_of(inventory, settings), repository_of(root)
    known = before.options | dict(options)
    lacking = [*_faults_of_backend(settings, is_chosen="backend" in given)]
    with noted_in(lacking):
        answers = answers_from(forge, known, root, vault=uses_vault(needs, settings))
    if lacking:
        raise Failure(*lacking)
    design = Design(answers, settings, needs, root.relative_to(top).as_posix())
    design = completed(design, inventory)
    _require_readable_by_jobs(design, inventory, {top, root})
    principals = iam.principals_of(design)

    lasting = {name for name in variables.CARRIED if name in given or not _is_unset(name)}
    after = record.Record(
        options={k: v for k, v in asdict(design.answers).items() if v and k != "forge"},
        settings=settings.model_dump(mode="json", include=lasting),
        files=before.files,
    )
    files = files_of(design, principals)
    outcome = record.write_files(top, own_folder(design.inventory_path), files, after)
    warnings = [
        *_faults_left(inventory, settings),
        *_other_backend(usual, settings),
        *cautions(design),
        *_too_long(design, principals),
        *map(_kept, outcome.kept),
    ]
    return Pipeline(design, principals, top, outcome, warnings)


def _locate(folder: Path | None) -> tuple[Settings, Path]:
    """Returns the settings of other commands here, and the folder that holds data/."""
    own = folder / FILE_NAME if folder and os.path.isfile(folder / FILE_NAME) else None
    # A folder without data/ may have a settings file that names the inventory.
    is_root = folder and (not own or os.path.isdir(folder / "data"))
    settings = load_settings(own, inventory=folder if is_root else None)
    if not isinstance(settings.inventory, Path) or os.path.isfile(settings.inventory):
        message = "a pipeline needs an inventory that is a folder in its repository"
        raise Failure.of("usage", message, "Name the folder that holds data/.")
    return settings, settings.inventory.resolve()


def _is_unset(setting: str) -> bool:
    return not os.environ.get(PREFIX + setting.upper())


def _faults_of_backend(settings: Settings, *, is_chosen: bool) -> Iterator[Problem]:
    backend = settings.backend or ""
    remedy = "Pass --backend with pulumi-cloud (and --org), account-bucket or an s3:// URL."
    if not backend:
        yield Problem("usage", "no backend is set, and a job has no Pulumi login", remedy)
    if backend.startswith("file://") and not is_chosen:
        message = f"the state is in the folder {backend}, which a job would lose"
        remedy += " If every runner has that folder, pass it as --backend."
        yield Problem("usage", message, remedy)
    if (backend == "pulumi-cloud" or backend.startswith("http")) and not settings.org:
        yield Problem("usage", "Pulumi Cloud needs an organization", "Pass --org.")


def _other_backend(usual: Settings, of_jobs: Settings) -> Iterator[Problem]:
    if usual.backend not in (None, of_jobs.backend):
        message = "your own runs use another backend, whose stacks the jobs will not see"
        remedy = f"Move any that were applied, then set `backend` in {FILE_NAME} to the jobs'."
        yield Problem("other_backend", message, remedy, severity="warning")


def _require_readable_by_jobs(design: Design, inventory: Inventory, folders: set[Path]) -> None:
    """Fails if a job could not use the secrets, or a settings file in one of these folders."""
    problems = []
    own = inventory.only(InventorySettings)
    if own and not own.vault and design.needs.secrets:
        message = f"the inventory keeps its secrets in {FILE_NAME}, which a merge request can edit"
        remedy = "Store them in Vault, and set `vault: true`."
        problems.append(Problem("not_allowed", message, remedy, own.at("vault")))
    file = design.settings.file
    if file and file.resolve().parent in folders:
        overridden = [name.removeprefix(PREFIX).lower() for name in variables.for_all_jobs(design)]
        remedy = "The jobs would refuse it. Take it out, and give it to your own runs another way."
        problems += (replace(p, remedy=remedy) for p in refused_by_guards(file, overridden))
    if problems:
        raise Failure(*problems)


def _faults_left(inventory: Inventory, settings: Settings) -> Iterator[Problem]:
    errors = [*errors_in(validate(inventory, settings=settings)), *placeholders_in(inventory)]
    if errors:
        message = f"{errors[0].message}; the policies may lack what a faulty file needs"
        remedy = "Mend it and what `moorings validate` names, then run this again."
        yield Problem("invalid_inventory", message, remedy, errors[0].origin, "warning")


def _too_long(design: Design, principals: Sequence[iam.Principal]) -> Iterator[Problem]:
    for each in (each for each in principals if each.is_made):
        size = len(json.dumps(iam.policy_of(each, design), separators=(",", ":")))
        if size > (limit := _LONGEST_POLICY[each.kind]):
            message = f"{each.file}.json has {size} characters, and IAM takes {limit}"
            remedy = "Replace its longest list of resources with a pattern."
            yield Problem("policy_too_long", message, remedy, severity="warning")


def _kept(name: str) -> Problem:
    message = f"{name} is not as `init --ci` wrote it, and was kept"
    remedy = f"Compare it with {name}{record.BESIDE}. To have that one, delete yours and run again."
    return Problem("file_kept", message, remedy, severity="warning")
