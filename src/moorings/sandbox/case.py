"""The sandbox's writable copy of a case's inventory, and the secrets that it needs."""

import base64
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from moorings.inventory import load_inventory, models
from moorings.inventory.encoding import decode
from moorings.inventory.parser import Node, Value
from moorings.problems import Failure, Origin
from moorings.sandbox import world as worlds
from moorings.settings import FILE_NAME

_PLACEHOLDER = re.compile(r"\$\{((?:vpc|route_table|security_group):[^}]+)\}")


class Case:
    """Works on the parsed files, not on models, so that a faulty inventory can be rehearsed too."""

    def __init__(self, source: Path, copy: Path) -> None:
        self.world = worlds.read_world(source / "world.json")
        self._inventory = load_inventory(source / "inventory")
        self.copy = copy
        try:
            shutil.copytree(source / "inventory", copy, copy_function=shutil.copyfile)
        except shutil.Error as error:
            file, _, reason = error.args[0][0]
            remedy = "Make it readable, or remove it."
            raise Failure.of("invalid_case", reason, remedy, Origin(str(file))) from error
        for folder in (copy, *(path for path in copy.rglob("*") if path.is_dir())):
            folder.chmod(0o755)
        self._add_inventory_accounts()

    def fill_in(self, built: worlds.Built) -> None:
        """Put the emulator's ids and the stand-ins' URLs into the copy."""
        for identity, document in self._inventory.documents.items():
            if document.node is None:
                continue
            path = self.copy / f"data{identity}"
            text = original = decode(path.read_bytes(), identity)
            if document.kind in (models.OCM, models.OCM_ENVIRONMENT):
                urls = {"url": built.ocm_url, "accessTokenUrl": f"{built.ocm_url}/token"}
                for key, url in urls.items():
                    if isinstance(old := document.node.get(key), str):
                        text = re.sub(rf"{re.escape(old)}(?=[\s\"',}}]|$)", url, text)
            text = _with_ids(text, built.ids, f"data{identity}")
            if text != original:
                path.write_text(text, encoding="utf-8")

    def secrets(self, built: worlds.Built) -> dict[str, dict[str, str]]:
        """Account keys where the accounts expect them, and a random value in every other field."""
        stored: dict[str, dict[str, str]] = {}
        for reference in self._secret_references():
            value = f"sandbox-{secrets.token_hex(12)}"
            if reference.get("format") == "base64":
                value = base64.b64encode(value.encode()).decode()
            stored.setdefault(_path_of(reference), {})[str(reference["field"])] = value
        for account in self._nodes(models.ACCOUNT):
            token, keys = account.get("automationToken"), built.keys.get(str(account.get("name")))
            if isinstance(token, Node) and keys and "/" in _path_of(token):
                stored[_path_of(token)] = keys
        return stored

    def newest_secret_version(self) -> int:
        versions = [str(reference.get("version")) for reference in self._secret_references()]
        return max((int(version) for version in versions if version.isdigit()), default=1)

    def uses_vault(self) -> bool:
        try:
            settings = self._inventory.only(models.InventorySettings)
        except Failure:
            return True
        return settings is None or settings.vault

    def store_in_settings(self, stored: Mapping[str, Mapping[str, str]]) -> Path:
        tables: dict[str, Any] = {}
        for secret_path, data in stored.items():
            table = tables
            for segment in secret_path.split("/"):
                table = table.setdefault(segment, {})
            table.update(data)
        path = self.copy / FILE_NAME
        path.touch()
        path.chmod(0o600)
        with path.open("a", encoding="utf-8") as stream:
            stream.write("\n" + tomli_w.dumps(tables))
        return path

    def _add_inventory_accounts(self) -> None:
        for account in self._nodes(models.ACCOUNT):
            name, uid = str(account.get("name")), str(account.get("uid"))
            if name not in self.world.accounts and not uid.isdigit():
                continue
            owner = self.world.accounts.setdefault(name, worlds.Account(uid=uid))
            state = account.get("terraformState")
            if isinstance(state, Node) and "$ref" in state:
                target = self._inventory.documents.get(str(state["$ref"]))
                state = target.node if target else None
            if isinstance(state, Node) and state.get("bucket"):
                region = state.get("region") or account.get("resourcesDefaultRegion")
                owner.buckets[str(state["bucket"])] = str(region)

    def _nodes(self, kind: str) -> list[Node]:
        return [document.node for document in self._inventory.of_kind(kind) if document.node]

    def _secret_references(self) -> Iterator[Node]:
        waiting: list[Value] = [document.node for document in self._inventory.documents.values()]
        while waiting:
            value = waiting.pop()
            if isinstance(value, list):
                waiting += value
            elif isinstance(value, Node):
                waiting += value.values()
                if "field" in value and "/" in _path_of(value):
                    yield value


def _path_of(reference: Node) -> str:
    path = reference.get("path")
    return path.strip("/") if isinstance(path, str) else ""


def _with_ids(text: str, ids: Mapping[str, str], file: str) -> str:
    def lookup(match: re.Match[str]) -> str:
        if match[1] not in ids:
            origin = Origin(file, text.count("\n", 0, match.start()) + 1)
            message = f"world.json has no {match[1]}"
            raise Failure.of("invalid_case", message, "Add it there, or mend the name.", origin)
        return ids[match[1]]

    return _PLACEHOLDER.sub(lookup, text)
