"""A database as a stack records it, and what it carries on from the last apply."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Self

from pydantic.alias_generators import to_snake

from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.arguments import Timeouts
from moorings.integrations.aws_resources.kinds.parameter_group import (
    require_successor,
)
from moorings.integrations.aws_resources.kinds.rds_live import live_database
from moorings.integrations.aws_resources.kinds.rds_restores import check_snapshot
from moorings.integrations.aws_resources.kinds.rds_types import DATABASE, DATABASE_EVENTS, TYPES
from moorings.integrations.aws_resources.kinds.rds_upgrades import Update, check_update
from moorings.integrations.aws_resources.kinds.rds_values import (
    InstanceArguments,
)
from moorings.integrations.aws_resources.kinds.sns import TOPIC
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.pending import surprises
from moorings.integrations.aws_resources.spec import (
    KeyRef,
    Lookups,
    PublishedLogin,
    Spec,
    Unstored,
    Value,
)
from moorings.inventory.access import SecretRef
from moorings.problems import Failure, Problem

_UNKNOWN = "unknown"
"""Stands for a password, or its fingerprint, that nobody can tell."""


class Events(Value):
    name: str
    """Its name in state, which is Terraform's unless there is an `old_name`."""
    old_name: str | None = None
    cloud_name: str
    topic: str
    topic_arn: str
    source_type: str
    categories: tuple[str, ...] = ()

    def carried_on(self, lookups: Lookups) -> Self:
        """Keeps the name that Terraform made up for an adopted one, to avoid a replacement."""
        held = lookups.state.cloud.get(ResourceKey(DATABASE_EVENTS, self.name))
        name = str(held and held.input("name"))
        return self.but(cloud_name=name) if name.startswith("terraform-") else self


class DatabaseSpec(Spec):
    kind: Literal["rds"] = "rds"
    arguments: InstanceArguments
    kms_key: KeyRef | None = None
    is_monitored: bool = False
    events: tuple[Events, ...] = ()
    after: tuple[ResourceKey, ...] = ()
    timeouts: Timeouts | None = None
    has_logical_replication: bool = False
    published_name: str = ""
    name_of: str | None = None
    """A database whose name the files do not decide. If it has one, that is published."""
    ca_cert_source: SecretRef | None = None

    login_of: str | None = None
    """The database whose user and password work here: itself, or a replica's source."""
    reset_password: str | None = None
    login_reset: str | None = None
    """The `reset_password` of the database `login_of`."""
    retired_password: str | None = None
    """The fingerprint of the password that a reset is to replace."""
    retired_reset: str | None = None
    """The `reset_password` that goes with that password."""

    password: Unstored[str | None] = None
    ca_cert: Unstored[str | None] = None
    source_by_default: Unstored[str | None] = None
    """For a replica: its source, if that leaves its encryption to the default."""
    pending: Unstored[tuple[str, ...]] = ()
    """The arguments that AWS has been given already, and applies in the maintenance window."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(DATABASE, self.identifier)

    @property
    def monitoring_role(self) -> str:
        return f"{self.identifier}-enhanced-monitoring"

    @property
    def inherits_encryption(self) -> bool:
        """Returns True for a replica or a restore, which AWS encrypts as its source is."""
        given = self.arguments
        sources = (given.replicate_source_db, given.snapshot_identifier)
        return bool(any(sources) or given.restore_to_point_in_time)

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        own_key = {"kms_key_id": True} if self.kms_key else {}
        return self.arguments.inputs() | own_key if key == self.key else {}

    @property
    def is_restore(self) -> bool:
        return bool(self.arguments.snapshot_identifier or self.arguments.restore_to_point_in_time)

    @property
    def kept_by_restore(self) -> tuple[str, ...]:
        """Returns the arguments that AWS takes from the backup, whatever it is told."""
        is_renamed = "oracle" in (self.arguments.engine or "")
        return ("username", *([] if is_renamed else ["db_name"])) if self.is_restore else ()

    def declared(self, key: ResourceKey) -> set[str]:
        names = set(self.arguments_of(key))
        if self.arguments.replicate_source_db and not self.arguments.backup_retention_period:
            names.discard("backup_retention_period")
        return names

    def parts(self) -> Iterator[Part]:
        after = self.after + (self.kms_key.after if self.kms_key else ())
        if self.is_monitored:
            after += (ResourceKey(iam.ROLE_ATTACHMENT, self.monitoring_role),)
        yield Part(*self.key, self.identifier, after=after)
        if self.is_monitored:
            yield Part(iam.ROLE, self.monitoring_role, self.monitoring_role)
            yield Part(iam.ROLE_ATTACHMENT, self.monitoring_role)
        for events in self.events:
            topic = ResourceKey(TOPIC, events.topic)
            old_names = (events.old_name,) if events.old_name else ()
            yield Part(DATABASE_EVENTS, events.name, events.cloud_name, old_names, (topic,))

    def outputs(self) -> Outputs:
        outputs: dict[str, str | Attribute | None] = {
            "db.host": Attribute(*self.key, ("address",)),
            "db.port": Attribute(*self.key, ("port",)),
            "db.name": self.published_name,
        }
        if self.name_of:
            default = self.published_name
            outputs["db.name"] = Attribute(DATABASE, self.name_of, ("db_name",), default=default)
        if login := self.login_of:
            outputs["db.user"] = Attribute(DATABASE, login, ("username",))
            outputs["db.password"] = Attribute(DATABASE, login, ("password",), self.password)
        if self.ca_cert_source:
            outputs["db.ca_cert"] = self.ca_cert
        if self.reset_password:
            outputs["reset_password"] = self.reset_password
        return outputs

    def as_made(self, resources: Mapping[ResourceKey, Resource]) -> Self:
        held = resources.get(ResourceKey(DATABASE, self.login_of or ""))
        if not (self.retired_password and held):
            return self
        stored = str(held.output("password") or held.input("password") or "")
        if self.password not in (None, stored):
            return self
        if _fingerprint(stored) == self.retired_password:
            return self.but(reset_password=self.retired_reset)
        # A plugin may have stored the new password, though AWS never took it.
        return self.but(password=_UNKNOWN) if held.is_unfinished else self

    def restored(self, lookups: Lookups) -> Self:
        key = self.kms_key and self.kms_key.pinned(lookups, self.home.region)
        return self._with_secrets(lookups).but(kms_key=key)

    def _stored_password(self, lookups: Lookups) -> str | None:
        return lookups.secret(ResourceKey(DATABASE, self.login_of or ""), "password")

    def _with_secrets(self, lookups: Lookups) -> Self:
        ca_cert = self.ca_cert_source and lookups.context.secrets.exact(self.ca_cert_source)
        return self.but(password=self._stored_password(lookups), ca_cert=ca_cert)

    def carried_on(self, lookups: Lookups) -> Self:
        spec = self._with_secrets(lookups)._with_password(lookups)
        spec = spec.but(
            kms_key=self.kms_key and self.kms_key.found(lookups, self.home.region),
            events=tuple(events.carried_on(lookups) for events in self.events),
        )
        existing, snapshot = lookups.state.cloud.get(self.key), self.arguments.snapshot_identifier
        is_made = existing.input("snapshotIdentifier") == snapshot if existing else False
        if snapshot and not is_made and not self._exists_outside(lookups):
            check_snapshot(self.arguments, self.home.region, lookups.cloud)
        if existing is None:
            self._check_new_replica(lookups)
            return spec
        require_successor(lookups, existing, self.arguments.parameter_group_name)
        self._check_promotion(existing)
        region, replicates = self.home.region, self.has_logical_replication
        update = Update(self.identifier, region, self.arguments, replicates, self.ignored(self.key))
        return spec.but(pending=check_update(update, lookups.cloud))

    def warnings(self, lookups: Lookups) -> Iterator[Problem]:
        is_held = self.key in lookups.state.cloud
        if is_held and (live := live_database(lookups.cloud, self.identifier, self.home.region)):
            subject = f"database {self.identifier}"
            yield from surprises(subject, self.arguments, live.pending, self.ignored(self.key))

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        # Databases that notify one topic shared an address, and only the last got a subscription.
        if part.type != DATABASE_EVENTS:
            return addressed
        own = [self.identifier]
        return [
            one for one in addressed if self.identifier in (one.attributes.get("source_ids") or own)
        ]

    def _exists_outside(self, lookups: Lookups) -> bool:
        is_held = self.key in lookups.state.cloud
        return not is_held and bool(live_database(lookups.cloud, self.identifier, self.home.region))

    def removal_problems(self, lookups: Lookups) -> Iterator[Problem]:
        """Yields an error if deletion protection was turned on since the state last saw it."""
        held = lookups.state.cloud.get(self.key)
        live = held and live_database(lookups.cloud, self.identifier, self.home.region)
        if held and live and live.is_protected and not TYPES[DATABASE].protection(held):
            yield Problem(
                "deletion_protected",
                f"database {self.identifier} would be deleted, but has deletion protection on",
                "Restore its entry with `deletion_protection: false` and apply that first.",
            )

    @property
    def login(self) -> PublishedLogin:
        given = self.arguments
        address = self.home.region, given.port, given.username, given.db_name
        return PublishedLogin(self.key, "password", self.login_of, address)

    def has_new_secret(self, lookups: Lookups) -> bool:
        old = lookups.spec(DatabaseSpec, self.identifier) or self
        return self.password != old._stored_password(lookups)

    def as_adopted(self, state: StackState, old_output: Callable[[str], str]) -> Self:
        """Records the `reset_password` that Terraform carried out, so that another stays due."""
        is_held = self.key in state.cloud
        return self if is_held else self.but(reset_password=old_output("reset_password") or None)

    def with_secret_unknown(self) -> Self:
        return self.but(retired_password=_UNKNOWN) if self.login_of == self.identifier else self

    def _check_new_replica(self, lookups: Lookups) -> None:
        """Checks its encryption against its source's in state, if no file gives that."""
        if (source := self.source_by_default) is None:
            return
        held = lookups.state.cloud.get(ResourceKey(DATABASE, source))
        is_encrypted = held is None or bool(held.output("storageEncrypted"))
        if self.arguments.storage_encrypted and not is_encrypted:
            message = f"replica {self.identifier} cannot be encrypted while {source} is not"
            raise Failure.of("invalid_value", message, "Remove its `storage_encrypted`.")
        if is_encrypted and self.arguments.replicate_source_db != source and not self.kms_key:
            raise Failure.of(
                "missing_field",
                f"{source} is encrypted, so its replica in another region needs `kms_key_id`",
                f"Name a key in {self.home.region} in the `overrides` of {self.identifier}.",
            )

    def _check_promotion(self, existing: Resource) -> None:
        """Refuses a promotion that would replace the replica, which may be the last copy."""
        if self.arguments.replicate_source_db or not existing.input("replicateSourceDb"):
            return
        wanted = {"dbName": self.arguments.db_name, "username": self.arguments.username}
        for field, value in wanted.items():
            if value and (inherited := existing.output(field)) and value != inherited:
                raise Failure.of(
                    "invalid_value",
                    f"promoting {self.identifier} with another {to_snake(field)} would replace it",
                    f"Set `{to_snake(field)}: {inherited}` in `overrides`, as its source had.",
                )

    def _with_password(self, lookups: Lookups) -> Self:
        """Returns the spec with a new password, if it has none or a reset is due.

        The record is stored before the database changes, so it cannot say that a reset is done.
        It names the password that has to go, so an interrupted run leaves the reset due.
        """
        if self.login_of is None:
            return self
        login = ResourceKey(DATABASE, self.login_of)
        old = lookups.spec(DatabaseSpec, self.login_of)
        is_reset = old is not None and old.reset_password != self.login_reset
        is_interrupted = any(
            attempt.key == login and not attempt.is_done
            for attempt in lookups.state.ledger.attempts
        )
        existing = lookups.state.cloud.get(login)
        if not self.password:
            if existing and old and old.retired_password == _UNKNOWN:
                return self.but(password=lookups.new_password(login), retired_password=_UNKNOWN)
            # One that the stack takes back comes without its password, which stays due until set.
            is_due = is_interrupted or lookups.has_dropped(login) or (old and old.retired_password)
            if existing and not (is_reset or is_due or existing.input("replicateSourceDb")):
                message = f"the state has database {self.login_of}, but not its password"
                remedy = "Change its `reset_password` to have a new one made."
                raise Failure.of("password_unknown", message, remedy)
            retired = _UNKNOWN if is_due else None
            return self.but(password=lookups.new_password(login), retired_password=retired)
        if old is None:
            return self
        current = _fingerprint(self.password)
        # After a failed update, a plugin may store the new password though AWS never took it.
        is_in_doubt = old.retired_password and lookups.state.cloud[login].is_unfinished
        # A restore gets its password in a second call, which a failed create may not have reached.
        is_in_doubt = is_in_doubt or (is_interrupted and old.is_restore)
        if not (is_reset or old.retired_password == current or is_in_doubt):
            return self
        own = lookups.spec(DatabaseSpec, self.identifier) or self
        return self.but(
            password=lookups.new_password(login),
            retired_password=current,
            retired_reset=own.as_made(lookups.state.cloud).reset_password,
        )


def _fingerprint(password: str) -> str:
    """Returns what tells a password from its successor, and is too short to recover it."""
    return hashlib.sha256(password.encode()).hexdigest()[:8]
