"""Merges flags, variables and the file, and traces each fault to its source."""

import os
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource, SettingsError

from moorings.inventory.base import Fault
from moorings.problems import Failure, Origin, Problem
from moorings.settings.checkout import is_in_checkout, is_within, may_be_committed
from moorings.settings.model import FILE_NAME, FOR_ONE_RUN, PREFIX, Settings, is_url
from moorings.support import ci
from moorings.support.encoding import decode
from moorings.support.words import did_you_mean

_LISTS = (
    *("only", "account", "exclude_account", "item", "owns", "unmanaged_kinds"),
    *("allowed_hosts", "allowed_vault_paths"),
)
_IF_MISSING = {
    "sha256": "Add it, with the 64 digits of `sha256sum FILE`.",
    "source": "Add it, with the zip file's path or its https:// address.",
}
_PATHS = ("inventory", "vault_jwt_file", "vault_secret_id_file")
_GUARDS = {"allowed_hosts", "allowed_vault_paths", "read_only_logins", "read_only_roles"}
# These settings neither send a credential anywhere nor keep a change from the reviewer.
_HARMLESS = {
    *("attempts", "timeout", "quotas", "strict", "full", "parallel", "format", "log_format"),
    *("early_exit_ttl", "providers_at_once", "interval", "listen"),
}
# These choose what a run looks at, but not where a secret goes or which may be read.
_SELECTING = {
    *("only", "account", "exclude_account", "owns", "unmanaged_kinds", "light", "internal"),
    *("item", "base", "shard", "merge_request_url"),
}


class _Environment(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
        if field_name in _LISTS:
            separator = r"\s*,\s*" if field_name == "item" else r"[,\s]+"
            return tuple(part for part in re.split(separator, value) if part)
        return super().decode_complex_value(field_name, field, value)


class _Merged(Settings):
    """Takes the sources already merged, so that each fault can be traced to its source."""

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        return (sources["init_settings"],)


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Merges flags, variables and the file. A flag that is None or `[]` counts as not given."""
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    try:
        environment = _Environment(Settings)()
    except SettingsError as error:
        remedy = f"Write a table as JSON in a {PREFIX} variable."
        raise Failure.of("invalid_setting", str(error), remedy) from None
    named = config or os.environ.get(f"{PREFIX}CONFIG")
    path = Path(named) if named else _find_file((environment | given).get("inventory"))
    file = _SettingsFile(path) if path else None
    if file:
        _limit(file, environment | given, is_named=bool(named))
    try:
        settings = _Merged(**((file.values if file else {}) | environment | given))
    except ValidationError as error:
        problems = list(file.problems) if file else []
        for details in error.errors():
            name, field = str(details["loc"][0]), ".".join(map(str, details["loc"]))
            fault = details.get("ctx", {}).get("error")
            origin, is_missing = None, details["type"] == "missing"
            if name in given:
                field = f"--{name.replace('_', '-')}"
            elif name in environment:
                field = PREFIX + name.upper()
            elif file:
                written = details["loc"][:-1] if is_missing else details["loc"]
                origin = file.origin(name, *map(str, written[1:]))
            message = f"{field}: {fault or details['msg']}"
            remedy = fault.remedy if isinstance(fault, Fault) else "Correct the setting."
            if is_missing:
                key = str(details["loc"][-1])
                message, remedy = f"{field} is missing", _IF_MISSING.get(key, "Add it.")
            code = "usage" if field in ("--shard", "--interval") else "invalid_setting"
            problems.append(Problem(code, message, remedy, origin))
        raise Failure(*problems) from None
    if file:
        if file.problems:
            raise Failure(*file.problems)
        if "lambda_archives" not in environment | given:
            archives = settings.lambda_archives
            archives.update({name: one.below(file.path.parent) for name, one in archives.items()})
        settings._file = path
        settings._ignored = tuple(file.ignored)
        settings.secret_tables.update(file.secret_tables)
        is_given = "enable_deletion" in environment | given
        settings._is_deletion_in_file = settings.enable_deletion and not is_given
    return settings


def _limit(file: "_SettingsFile", given: dict[str, Any], *, is_named: bool) -> None:
    """Restricts a settings file that a merge request can edit to the harmless settings."""
    is_guarded, is_request = bool(_GUARDS & given.keys()), ci.is_for_request()
    if not (is_guarded or is_request):
        return
    inventory = given.get("inventory") or file.values.get("inventory") or Path()
    if is_named and not is_in_checkout(file.path, inventory):
        return
    if "enable_deletion" not in given:
        file.ignore_consent()
    if is_guarded and not is_named:
        file.distrust(but={*_HARMLESS, *given})
    elif is_request:
        kept = {*_HARMLESS, *_SELECTING, *given}
        if isinstance(own := file.values.get("inventory"), Path) and is_within(
            own, file.path.parent
        ):
            kept.add("inventory")
        if is_named and file.secret_tables and not may_be_committed(file.path):
            kept.update(file.secret_tables)
        file.distrust(but=kept)


def refused_by_guards(path: Path, overridden: Collection[str]) -> list[Problem]:
    """Returns what a job with guards would refuse in this file, if it sets these settings."""
    file = _SettingsFile(path)
    file.ignore_consent()
    file.distrust(but={*_HARMLESS, *overridden})
    return file.problems


def _find_file(inventory: str | Path | None) -> Path | None:
    candidates = (Path(FILE_NAME), Path(inventory or ".") / FILE_NAME)
    return next((path for path in candidates if path.exists()), None)


class _SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[str, Any] = {}
        self.secret_tables: dict[str, Any] = {}
        self.problems: list[Problem] = []
        self.ignored: list[Problem] = []
        for key, value in self._parse().items():
            name = key.replace("-", "_")
            if name in _PATHS and isinstance(value, str) and not is_url(value):
                self.values[name] = path.parent / Path(value).expanduser()
            elif name in FOR_ONE_RUN:
                message = f"`{key}` would switch a safety check off for every run"
                remedy = f"Remove it, and pass --{name.replace('_', '-')} to the run that needs it."
                self.problems.append(Problem("invalid_setting", message, remedy, self.origin(name)))
            elif name in Settings.model_fields:
                self.values[name] = value
            elif isinstance(value, dict) and not did_you_mean(name, Settings.model_fields, 0.95):
                self.secret_tables[key] = value
            else:
                remedy = did_you_mean(name, Settings.model_fields) + "See docs/commands.md."
                message = f"unknown setting `{key}`"
                self.problems.append(Problem("invalid_setting", message, remedy, self.origin(name)))

    def ignore_consent(self) -> None:
        """Drops `enable_deletion` with only a warning, since the gate then refuses deletions."""
        if self.values.pop("enable_deletion", False):
            self.ignored.append(
                Problem(
                    "untrusted_setting",
                    "`enable_deletion` does not count in a file that a merge request can edit",
                    "Set `enableDeletion` on each account that it is meant for, "
                    f"or name a file outside the checkout in {PREFIX}CONFIG.",
                    self.origin("enable_deletion"),
                    "warning",
                )
            )

    def distrust(self, but: Collection[str]) -> None:
        for name in sorted({*self.values, *self.secret_tables} - {*but}):
            move = f"Set {PREFIX}{name.upper()}" if name in self.values else "Use Vault"
            self.problems.append(
                Problem(
                    "untrusted_setting",
                    f"`{name}` is set in a file that a merge request can edit",
                    f"{move}, or name a file outside the checkout in {PREFIX}CONFIG.",
                    self.origin(name),
                )
            )

    def origin(self, name: str, *inner: str) -> Origin:
        """Returns the place of a setting, or of the innermost of these keys that is written."""
        spelled = re.escape(name).replace("_", "[_-]")
        found = re.search(rf"^[ \t\[\"']*{spelled}\b", self._text, re.MULTILINE)
        for key in inner if found else ():
            assert found is not None
            pattern = rf"^(?:[^#\n]*[{{,])?[^#\n=]*?(?<![\w-]){re.escape(key)}[\"']?[ \t]*[.=\]]"
            found = re.compile(pattern, re.MULTILINE).search(self._text, found.start()) or found
        line = self._text.count("\n", 0, found.start()) + 1 if found else None
        return Origin(str(self.path), line)

    def _parse(self) -> dict[str, Any]:
        file = str(self.path)
        try:
            self._text = decode(self.path.read_bytes(), file)
            return tomllib.loads(self._text)
        except OSError as error:
            message = f"cannot read the file: {error.strerror}"
            raise Failure.of("unreadable_file", message, "Check its path.", Origin(file)) from None
        except tomllib.TOMLDecodeError as error:
            found = re.search(r"line (\d+)", str(error))
            origin = Origin(file, int(found[1]) if found else self._text.count("\n") + 1)
            remedy = 'Write `name = "value"`, each name once.'
            raise Failure.of("invalid_syntax", f"not valid TOML: {error}", remedy, origin) from None
