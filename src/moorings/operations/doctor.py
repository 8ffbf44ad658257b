"""Checks everything that a run depends on, one thing at a time."""

import os
import platform
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from moorings import __version__
from moorings.clients.store import open_store
from moorings.clients.vault_login import describe_login
from moorings.context import Context
from moorings.contract.aws import AWS
from moorings.contract.names import PROVIDER_PREFIX
from moorings.engine.automation import encryption
from moorings.engine.automation.backend import Backend, account_backend, shared_backend
from moorings.engine.automation.pulumi_cli import PulumiCli
from moorings.engine.automation.scratch import scratch_folder
from moorings.engine.automation.workspace import Run, Workspace
from moorings.engine.stacks.finder import Finder
from moorings.flows.check import check_flows
from moorings.flows.declared import declared_flows
from moorings.flows.ends import ABSENT
from moorings.integrations import registry
from moorings.inventory import Inventory
from moorings.inventory.parser import values_in
from moorings.inventory.placeholders import placeholders_in
from moorings.operations.access.needs import Needs, needs_of
from moorings.operations.doctor_read_only import Finding, read_only_checks
from moorings.operations.validation import validate
from moorings.problems import Failure, Problem, errors_in
from moorings.settings import ACCOUNT_BUCKET, Settings
from moorings.settings.read_only import secret_patterns
from moorings.sources.folder import inventory_above
from moorings.sources.opening import checkout_of
from moorings.support.concurrency import attempt_each
from moorings.support.words import count

_NO_DOWNLOADS = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"
_AS_PREVIEW = ".moorings/ci/doctor.sh"

_Probe = Callable[[], str | Finding]


@dataclass(frozen=True)
class Check:
    subject: str
    finding: str
    problems: tuple[Problem, ...] = ()

    @property
    def is_ok(self) -> bool:
        return not errors_in(self.problems)


def examine(settings: Settings) -> list[Check]:
    """Runs all checks, and writes nothing. A check that fails stops only those that need it."""
    checks: dict[str, _Probe] = {
        "programs": _versions,
        "pulumi": lambda: f"{PulumiCli().version} at {shutil.which('pulumi')}",
        "aws plugin": _plugin,
        "inventory": lambda: _inventory(settings),
    }
    try:
        context = registry.context(settings)
    except Failure:
        context = Context(settings, Inventory([]))
    with scratch_folder() as scratch:
        if not _is_in_a_subfolder(settings):
            checks |= dict(_service_checks(context, scratch))
        outcomes = attempt_each(lambda subject: checks[subject](), checks)
    return [_check(subject, found) for subject, found in outcomes.items()]


def _check(subject: str, found: str | Finding | Failure) -> Check:
    if isinstance(found, str):
        return Check(subject, found)
    if isinstance(found, Failure) or errors_in(found.problems):
        return Check(subject, "failed", found.problems)
    return Check(subject, *found)


def _is_in_a_subfolder(settings: Settings) -> bool:
    """Returns True below the inventory's root, where service checks would mislead."""
    folder = checkout_of(settings)
    if settings.file or folder is None or os.path.isdir(folder / "data"):
        return False
    return inventory_above(folder) is not None


def _service_checks(context: Context, scratch: Path) -> Iterator[tuple[str, _Probe]]:
    settings = context.settings
    needs = needs_of(context.inventory, settings) if settings.is_read_only else None
    # A preview of stacks that hold no secrets does without their key.
    decrypting = needs is None or needs.has_secrets_in_state
    yield "backend", lambda: _shared_backend(context, scratch, decrypting)
    yield "vault", lambda: _vault(context)
    if os.environ.get(_NO_DOWNLOADS) and not shutil.which("pulumi-resource-aws"):
        yield "plugins in state", lambda: _stored_plugins(context, scratch)
    if url := settings.state_url:
        yield (
            "state_url",
            lambda: count(len(open_store(url, context.aws).keys("stacks/")), "indexed stack"),
        )
    yield from _account_checks(context, scratch, needs, decrypting)
    if context.inventory.derived(declared_flows).flows and not settings.account:
        yield "flows", lambda: _flows(context)
    if needs:
        yield from read_only_checks(context, needs)
    elif (folder := checkout_of(settings)) and os.path.isfile(script := folder / _AS_PREVIEW):
        yield "previews", lambda: f"not checked; `sh {shlex.quote(str(script))}` tries their access"


def _account_checks(
    context: Context, scratch: Path, needs: Needs | None, decrypting: bool
) -> Iterator[tuple[str, _Probe]]:
    """A preview has keys only for the accounts in use, so with `needs` no other is tried."""
    settings, in_aws = context.settings, AWS.account_names(context.inventory)
    in_use = [login.account for login in needs.logins] if needs else None
    others = {
        name: cloud
        for cloud in registry.selected().clouds
        for name in cloud.account_names(context.inventory)
        if cloud is not AWS and (needs is None or name in needs.cloudflare)
    }
    for name in settings.account or (
        context.inventory.account_names() if in_use is None else in_use
    ):
        if name in in_aws or name not in others:
            yield f"account {name}", partial(_aws_account, context, scratch, name, decrypting)
    for name, cloud in others.items():
        if not settings.account or name in settings.account:
            yield f"{cloud.package} plugin", partial(_plugin, cloud.package)
            yield f"{cloud.package} account {name}", partial(cloud.check_account, context, name)


def _versions() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("pulumi", "pulumi-aws", "boto3"))
    return f"moorings {__version__} on Python {platform.python_version()}; {libraries}"


def _plugin(package: str = "aws", wanted: str = "") -> str:
    wanted = wanted or version(f"pulumi-{package}")
    if on_path := shutil.which(f"pulumi-resource-{package}"):
        return f"{on_path}, which PATH puts before any installed plugin"
    listed = PulumiCli().plugins()
    if any((plugin["name"], plugin["version"]) == (package, wanted) for plugin in listed):
        return f"{wanted} is installed"
    if os.environ.get(_NO_DOWNLOADS):
        remedy = f"Run `pulumi plugin install resource {package} {wanted}`."
        raise Failure.of("no_plugin", f"the {package} plugin {wanted} is not installed", remedy)
    return f"Pulumi will download {wanted} on first use"


def _stored_plugins(context: Context, scratch: Path) -> str:
    """A refresh uses the plugin version in the state, also after an upgrade."""
    found = Finder(Run(context, scratch, PulumiCli()), registry.selected()).find()
    needed = {
        (resource.type.removeprefix(PROVIDER_PREFIX), str(resource.input("version")))
        for stack in found.stacks.values()
        for resource in stack.state.resources
        if resource.type.startswith(PROVIDER_PREFIX) and resource.input("version")
    }
    attempt_each(lambda plugin: _plugin(*plugin), sorted(needed)).all_done()
    return f"{count(len(found.stacks), 'readable stack')} can be refreshed with those installed"


def _inventory(settings: Settings) -> str:
    inventory = registry.inventory(settings)
    if errors := errors_in(validate(inventory, settings=settings)):
        message = f"the inventory has {count(len(errors), 'error')}"
        raise Failure.of("invalid_inventory", message, "Run `moorings validate`.")
    if left_in := tuple(placeholders_in(inventory)):
        raise Failure(*left_in)
    source = settings.inventory
    where = source.absolute() if isinstance(source, Path) else source
    return f"{count(len(inventory.documents), 'file')} in {where}"


def _flows(context: Context) -> str:
    """Makes the lookups that flows need, which take more rights than a plain preview."""
    outcomes = check_flows(context).outcomes
    failed = [
        problem for each in outcomes for reason in each.reasons for problem in reason.problems
    ]
    # A flow may be declared before its cluster is built.
    if errors := [problem for problem in dict.fromkeys(failed) if problem.code != ABSENT]:
        raise Failure(*errors)
    return f"the lookups for {count(len(outcomes), 'flow')} work; `moorings check` judges them"


def _shared_backend(context: Context, scratch: Path, decrypting: bool) -> str:
    backend = shared_backend(context)
    if backend is None:
        return "each account's own bucket"
    return _backend(context, scratch, backend, decrypting)


def _backend(context: Context, scratch: Path, backend: Backend, decrypting: bool) -> str:
    workspace = Workspace(Run(context, scratch, PulumiCli()), backend)
    names = sorted(stack["name"] for stack in workspace.list_stacks())
    workspace.environment(decrypting=decrypting)
    if decrypting and names and workspace.secrets_provider == encryption.PASSPHRASE:
        Workspace(workspace.run, backend, names[0]).check_passphrase()
    stacks = count(len(names), "stack")
    return f"{backend.label} has {stacks}; new ones use {workspace.secrets_provider}"


def _vault(context: Context) -> str:
    settings = context.settings
    is_key_store = (settings.secrets_provider or "").startswith("hashivault://")
    if not (_reads_vault(context) or settings.vault_output_path or is_key_store):
        return "not used"
    context.vault.live_token()
    if settings.vault_output_path and not settings.is_read_only:
        context.vault.read(f"{settings.vault_output_path.strip('/')}/doctor")
    return f"{describe_login(settings)} to {context.vault.address} works"


def _reads_vault(context: Context) -> bool:
    """Returns whether a run would read Vault, which is the default store even if unused."""
    if not context.secrets.in_vault:
        return False
    if os.environ.get("VAULT_ADDR") or secret_patterns(context.settings):
        return True
    values = values_in([file.node for file in context.inventory.documents.values()])
    return any(isinstance(value, dict) and "path" in value for value in values)


def _aws_account(context: Context, scratch: Path, name: str, decrypting: bool) -> str:
    finding, account = AWS.check_account(context, name), context.inventory.account(name)
    own = (
        account and context.settings.backend == ACCOUNT_BUCKET and account_backend(context, account)
    )
    return f"{finding}; {_backend(context, scratch, own, decrypting)}" if own else finding
