"""Calls AWS directly, for what the engine and the state cannot tell."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any, TypeVar, cast

from moorings.context import Context
from moorings.contract.resource import Resource
from moorings.integrations.aws_resources.types import CloudType, TagCall
from moorings.inventory.identity import Identity, partition_of
from moorings.problems import Failure
from moorings.support.concurrency import Once

K = TypeVar("K")
V = TypeVar("V")

GONE = ("NotFound", "NoSuch", "NotExist", "NonExistent")


def tags_in(value: Any) -> dict[str, str]:
    """Returns a resource's `tags` by key. An Auto Scaling group has them as a list."""
    if isinstance(value, list):
        return {tag["key"]: tag.get("value", "") for tag in value}
    return dict(value or {})


def _request(parameter: str, value: str) -> dict[str, object]:
    if parameter.startswith("Filters."):
        return {"Filters": [{"Name": parameter.removeprefix("Filters."), "Values": [value]}]}
    if parameter.endswith(("Names", "Arns")):
        return {parameter: [value]}
    return {parameter: value} if parameter else {}


class Cloud:
    def __init__(self, context: Context, identity: Identity) -> None:
        self._aws = context.aws
        self._identity = identity
        self.region = identity.login.region
        self._answers: Once[tuple[Any, Any], Any] = Once(lambda asked: asked[0](self, asked[1]))

    def once(self, question: Callable[["Cloud", K], V], key: K) -> V:
        """Returns `question(self, key)`, and remembers the answer."""
        return cast(V, self._answers((question, key)))

    def find(self, of: CloudType, name: str, account_id: str, region: str) -> str | None:
        """Returns the provider's id for a named resource, or None if AWS says "not found"."""
        found = self.describe(of, name, account_id, region)
        return found[0] if found else None

    def describe(
        self, of: CloudType, name: str, account_id: str, region: str
    ) -> tuple[str, Any] | None:
        """Returns what `find` does, together with AWS's answer."""
        how, partition = of.find, partition_of(region)
        assert how is not None
        value = how.value.format(
            name=name, partition=partition, region=region, account_id=account_id
        )
        asked = _request(how.parameter, value)
        if how.among:
            listed_at, named_at = how.among
            listed = self.pages(how.service, how.action, region, listed_at, asked, "NextToken")
            member: Any = next((one for one in listed if one[named_at] == name), None)
            return member and (
                str(reduce(getitem, how.id_at, member) if how.id_at else name),
                member,
            )
        taken = Failure.of(
            "name_taken",
            f"the {of.noun} {name} exists, and is closed to {self._identity}",
            f"All of AWS shares one set of {of.noun} names: choose another identifier.",
        )
        found = self.call(how.service, how.action, region, [how.absent], asked, {how.taken: taken})
        if found is None:
            return None
        return str(reduce(getitem, how.id_at, found)) if how.id_at else value, found

    def tags(self, of: CloudType, resource: Resource, region: str) -> dict[str, str]:
        """Returns the live tags but AWS's own, or the state's if the resource is gone or busy."""
        if (how := of.tags) is None:
            return {}
        if not (name := resource.id if how.output == "id" else resource.output(how.output)):
            return {}
        if (live := self.listed_tags(how, name, resource.input("region") or region)) is not None:
            return live
        return {} if how.fails_if_untagged else tags_in(resource.output("tags"))

    def listed_tags(self, how: TagCall, address: str, region: str) -> dict[str, str] | None:
        asked = _request(how.parameter, address) | dict(how.constants)
        tags: dict[str, str] = {}
        while page := self.call(how.service, how.action, region, GONE + how.busy, asked):
            listed = page[how.within][0] if how.within else page
            for step in how.listed_at.split("."):
                listed = listed.get(step) or {}
            if not isinstance(listed, Mapping):
                listed = {t[f"{how.prefix}Key"]: t.get(f"{how.prefix}Value", "") for t in listed}
            tags |= listed
            if not page.get("NextToken"):
                return {key: value for key, value in tags.items() if not key.startswith("aws:")}
            asked["NextToken"] = page["NextToken"]
        return None

    def pages(
        self,
        service: str,
        action: str,
        region: str,
        listed_at: str,
        parameters: Mapping[str, object],
        next_at: str = "Marker",
    ) -> Iterator[dict[str, Any]]:
        """Yields all that a call lists, for the services that page with `Marker` or `NextToken`."""
        asked = dict(parameters)
        while page := self.call(service, action, region, GONE, asked):
            yield from page.get(listed_at, ())
            if not page.get(next_at):
                return
            asked["NextToken" if next_at == "NextToken" else "Marker"] = page[next_at]

    def key_arn(self, identifier: str, region: str) -> str:
        alias = f"alias/{identifier}"
        found = self.call("kms", "DescribeKey", region, ["NotFound"], {"KeyId": alias})
        if found is None:
            message = (
                f"the kms entry {identifier} is left to another system, and {region} has no {alias}"
            )
            raise Failure.of("broken_ref", message, "Wait until it is made, or give the key's ARN.")
        return str(found["KeyMetadata"]["Arn"])

    def access_keys(self, user: str) -> dict[str, bool]:
        """Returns whether each key is active, by its id. A user has at most two."""
        region = self._identity.login.region
        found = self.call("iam", "ListAccessKeys", region, ["NoSuchEntity"], {"UserName": user})
        listed = found["AccessKeyMetadata"] if found else []
        return {key["AccessKeyId"]: key["Status"] == "Active" for key in listed}

    def deactivate(self, user: str, key_id: str) -> None:
        change = {"UserName": user, "AccessKeyId": key_id, "Status": "Inactive"}
        self.call("iam", "UpdateAccessKey", self._identity.login.region, (), change)

    def call(
        self,
        service: str,
        action: str,
        region: str,
        absent: Collection[str],
        parameters: Mapping[str, object],
        failures: Mapping[str | None, Failure] | None = None,
    ) -> Any:
        """Returns AWS's answer, or None if the error's code contains one of `absent`."""
        # botocore is slow to import, and `validate` loads this module with the kinds.
        from botocore import xform_name
        from botocore.exceptions import ClientError

        with self._aws.client(self._identity, f"{service}:{action}", region) as client:
            try:
                return getattr(client, xform_name(action))(**parameters)
            except ClientError as error:
                code = error.response.get("Error", {}).get("Code", "")
                if any(word in code for word in absent):
                    return None
                if failures and code in failures:
                    raise failures[code] from error
                raise
