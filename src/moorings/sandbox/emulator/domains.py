"""Elasticsearch domains, from AWS's API reference. moto's ignore updates and know no VPC."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs, urlsplit

from moto.core.responses import BaseResponse
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models import ec2_backends
from moto.es import urls
from moto.iam.models import iam_backends
from moto.logs.models import logs_backends
from moto.utilities.utils import get_partition

Json = dict[str, Any]

_VERSIONS = ("6.8", "7.1", "7.4", "7.7", "7.8", "7.9", "7.10", "OpenSearch_1.3")
_FRESH: Json = {
    "AccessPolicies": "",
    "AdvancedOptions": {
        "indices.fielddata.cache.size": "20",
        "indices.query.bool.max_clause_count": "1024",
        "override_main_response_version": "false",
        "rest.action.multi.allow_explicit_index": "true",
    },
    "AdvancedSecurityOptions": {"Enabled": False, "InternalUserDatabaseEnabled": False},
    "CognitoOptions": {"Enabled": False},
    "DomainEndpointOptions": {"EnforceHTTPS": False, "CustomEndpointEnabled": False},
    "EBSOptions": {"EBSEnabled": False},
    "ElasticsearchClusterConfig": {"ColdStorageOptions": {"Enabled": False}, "WarmEnabled": False},
    "EncryptionAtRestOptions": {"Enabled": False},
    "LogPublishingOptions": {},
    "NodeToNodeEncryptionOptions": {"Enabled": False},
    "SnapshotOptions": {"AutomatedSnapshotStartHour": 0},
}

_domains: dict[tuple[str, str], dict[str, Json]] = defaultdict(dict)
_tags: dict[str, dict[str, str]] = {}
_master_users: dict[str, Json] = {}


class _Refused(Exception):
    def __init__(self, message: str, code: str = "ValidationException") -> None:
        self.message, self.code = message, code


def complete_domains() -> None:
    first = {"{0}/2015-01-01/(?P<rest>.+)": _answer}
    others = {path: call for path, call in urls.url_paths.items() if "2015-01-01" not in path}
    urls.url_paths.clear()
    urls.url_paths.update(first | others)


def master_users() -> dict[str, Json]:
    """Returns each domain's, which AWS never tells."""
    return _master_users


def _answer(request: Any, url: str, headers: Any) -> tuple[int, dict[str, str], str]:
    base = BaseResponse("es")
    base.setup_class(request, url, headers)
    place = urlsplit(url)
    query = {key: values[0] for key, values in parse_qs(place.query).items()}
    service = _Service(base.current_account, base.region, query | json.loads(base.body or "{}"))
    asked = f"{request.method} {place.path.removeprefix('/2015-01-01/').rstrip('/')}"
    try:
        for pattern, call in _CALLS.items():
            if found := re.fullmatch(pattern, asked):
                return 200, {}, json.dumps(call(service, *found.groups()))
        raise _Refused(f"the sandbox has no {asked}")
    except _Refused as refusal:
        status = 409 if refusal.code.startswith("Resource") else 400
        return status, {"X-Amzn-ErrorType": refusal.code}, json.dumps({"message": refusal.message})


class _Service:
    def __init__(self, account: str, region: str, given: Json) -> None:
        self._account, self._region, self._given = account, region, given
        self._domains = _domains[account, region]

    def create(self) -> Json:
        name, partition = self._given["DomainName"], get_partition(self._region)
        if name in self._domains:
            raise _Refused(f"Domain {name} exists", "ResourceAlreadyExistsException")
        roles = iam_backends[self._account][partition].get_roles()
        if not any(role.path == "/aws-service-role/es.amazonaws.com/" for role in roles):
            raise _Refused("The account lacks the service-linked role")
        domain = json.loads(json.dumps(_FRESH)) | {
            "ARN": f"arn:{partition}:es:{self._region}:{self._account}:domain/{name}",
            "DomainId": f"{self._account}/{name}",
            "DomainName": name,
            "ElasticsearchVersion": self._given.get("ElasticsearchVersion", "1.5"),
            "Endpoints": {"vpc": f"vpc-{name}.{self._region}.es.example.invalid"},
            "DomainProcessingStatus": "Active",
            "Created": True,
            "Deleted": False,
            "Processing": False,
        }
        self._domains[name] = self._changed(domain)
        _tags[domain["ARN"]] = {tag["Key"]: tag["Value"] for tag in self._given.get("TagList", ())}
        return self.describe(name)

    def describe(self, name: str) -> Json:
        return {"DomainStatus": self._domain(name)}

    def configuration(self, name: str) -> Json:
        domain = self._domain(name)
        return {"DomainConfig": {key: {"Options": domain[key]} for key in _FRESH}}

    def update(self, name: str) -> Json:
        self._domains[name] = self._changed(self._domain(name))
        return self.configuration(name)

    def delete(self, name: str) -> Json:
        domain = self._domain(name)
        del self._domains[name], _tags[domain["ARN"]]
        _master_users.pop(name, None)
        return {"DomainStatus": domain | {"Deleted": True, "DomainProcessingStatus": "Deleting"}}

    def upgrades(self) -> Json:
        version = self._domain(self._given["domainName"])["ElasticsearchVersion"]
        later = _VERSIONS[_VERSIONS.index(version) + 1 :] if version in _VERSIONS else ()
        listed = [{"SourceVersion": version, "TargetVersions": later}]
        return {"CompatibleElasticsearchVersions": listed}

    def upgrade(self) -> Json:
        domain = self._domain(self._given["DomainName"])
        domain["ElasticsearchVersion"] = self._given["TargetVersion"]
        return self._given

    def upgrade_status(self, name: str) -> Json:
        return {"UpgradeStep": "UPGRADE", "StepStatus": "SUCCEEDED"}

    def list_tags(self) -> Json:
        return {"TagList": [{"Key": k, "Value": v} for k, v in self._tags("arn").items()]}

    def add_tags(self) -> Json:
        self._tags("ARN").update({tag["Key"]: tag["Value"] for tag in self._given["TagList"]})
        return {}

    def remove_tags(self) -> Json:
        for key in self._given["TagKeys"]:
            self._tags("ARN").pop(key, None)
        return {}

    def _tags(self, parameter: str) -> dict[str, str]:
        if (tags := _tags.get(self._given[parameter])) is None:
            raise _Refused("Invalid ARN. Domain not found.")
        return tags

    def _domain(self, name: str) -> Json:
        if name not in self._domains:
            raise _Refused(f"Domain not found: {name}", "ResourceNotFoundException")
        return self._domains[name]

    def _changed(self, old: Json) -> Json:
        """Returns the domain after the request. What that does not name stays as it is."""
        domain = dict(old)
        for key in _FRESH.keys() & self._given.keys():
            value = self._given[key]
            domain[key] = old[key] | value if isinstance(value, dict) else value
        if network := self._given.get("VPCOptions"):
            domain["VPCOptions"] = self._network(network)
        for log in self._given.get("LogPublishingOptions", {}).values():
            if log.get("Enabled"):
                self._require_writable(log["CloudWatchLogsLogGroupArn"])
        if user := domain["AdvancedSecurityOptions"].pop("MasterUserOptions", None):
            _master_users[domain["DomainName"]] = user
        return domain

    def _network(self, given: Json) -> Json:
        ec2 = ec2_backends[self._account][self._region]
        try:
            subnets = [ec2.get_subnet(subnet_id) for subnet_id in given["SubnetIds"]]
        except EC2ClientError:
            raise _Refused("The specified subnets do not exist") from None
        vpc_id = subnets[0].vpc_id
        default: Any = ec2.get_security_group_from_name("default", vpc_id)
        return {
            "VPCId": vpc_id,
            "SubnetIds": given["SubnetIds"],
            "AvailabilityZones": [subnet.availability_zone for subnet in subnets],
            "SecurityGroupIds": given.get("SecurityGroupIds") or [default.id],
        }

    def _require_writable(self, arn: str) -> None:
        logs = logs_backends[self._account][self._region]
        if arn.partition(":log-group:")[2] not in logs.groups:
            raise _Refused(f"The log group {arn} does not exist")
        policies = (policy.policy_document for policy in logs.resource_policies.values())
        if not any(f"{arn}:*" in text or "/*/*:*" in text for text in policies):
            raise _Refused(f"The Resource Access Policy for {arn} grants too little")


_CALLS: dict[str, Callable[..., Json]] = {
    "POST es/domain": _Service.create,
    "GET es/domain/([^/]+)": _Service.describe,
    "DELETE es/domain/([^/]+)": _Service.delete,
    "GET es/domain/([^/]+)/config": _Service.configuration,
    "POST es/domain/([^/]+)/config": _Service.update,
    "GET es/compatibleVersions": _Service.upgrades,
    "POST es/upgradeDomain": _Service.upgrade,
    "GET es/upgradeDomain/([^/]+)/status": _Service.upgrade_status,
    "GET tags": _Service.list_tags,
    "POST tags": _Service.add_tags,
    "POST tags-removal": _Service.remove_tags,
}
