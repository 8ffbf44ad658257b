"""CloudTrail's event history, which moto lacks: it records calls and answers `LookupEvents`.

A call lists its resources only for the services of which AWS documents that. Others can be found
by their event source, their name or `ReadOnly`.
"""

import hashlib
import json
import re
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl

from moto.utilities.utils import get_partition
from werkzeug import Request

from moorings.sandbox.emulator.authority import Refusal, Signed

_KEPT_SECONDS = 90 * 86400
_KEPT_EVENTS = 20_000
"""For each account and region, so that a soak test does not fill the memory."""
_PAGE_SIZE = 50
_PER_SECOND = 2
_IAM_REGIONS = {"aws": "us-east-1", "aws-us-gov": "us-gov-west-1", "aws-cn": "cn-north-1"}
_READING = ("Describe", "Get", "Head", "List", "Lookup", "AssumeRole", "Decrypt")
_DATA_EVENT = re.compile("Message|^Publish|Items?$|^Query$|^Scan$|^PutLogEvents$")
_HIDDEN = ("masterUserPassword", "authToken", "secretString", "secretBinary")
_RESOURCES = {
    "ec2": {
        "routeTableId": "RouteTable",
        "groupId": "SecurityGroup",
        "vpcId": "VPC",
        "vpcPeeringConnectionId": "VPCPeeringConnection",
        "networkAclId": "NetworkAcl",
    },
    "iam": {"userName": "User", "roleName": "Role", "policyArn": "Policy", "groupName": "Group"},
    "rds": {"dBInstanceIdentifier": "DBInstance", "dBParameterGroupName": "DBParameterGroup"},
    "s3": {"bucketName": "Bucket"},
}
_ATTRIBUTES = ("EventId", "EventName", "ReadOnly", "Username", "EventSource", "AccessKeyId")
_OF_RESOURCES = ("ResourceName", "ResourceType")
_BUCKET_VERBS = {"PUT": "Put", "GET": "Get", "DELETE": "Delete"}
_BUCKET_CALLS = {"PUT": "CreateBucket", "DELETE": "DeleteBucket"}


@dataclass(frozen=True)
class _Recorded:
    number: int
    listed_from: float
    event: Mapping[str, Any]


class History:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.delay = 0.0
        self._clock = clock
        self._count = 0
        self._events: dict[tuple[str, str], deque[_Recorded]] = defaultdict(
            lambda: deque(maxlen=_KEPT_EVENTS)
        )
        self._lookups: dict[tuple[str, str], deque[float]] = defaultdict(
            lambda: deque(maxlen=_PER_SECOND)
        )

    def record(self, call: Signed, request: Request, caller: tuple[str, str], error: str) -> None:
        """Notes a management call, also one that only reads or that has failed."""
        name, parameters = _bucket_call(request) if call.service == "s3" else _call(call, request)
        if not name or _DATA_EVENT.search(name):
            return
        now, partition = self._clock(), get_partition(call.region)
        is_global = call.service in ("cloudfront", "iam", "route53")
        region = _IAM_REGIONS[partition] if is_global else call.region
        source, event_id = f"{call.service}.amazonaws.com", str(uuid.uuid4())
        only_reads = name.startswith(_READING)
        record = {
            "eventVersion": "1.08",
            "userIdentity": _identity(call, partition, *caller),
            "eventTime": f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "eventSource": source,
            "eventName": name,
            "awsRegion": region,
            "userAgent": request.headers.get("User-Agent", ""),
            **({"errorCode": error} if error else {}),
            "requestParameters": {k: "****" if k in _HIDDEN else v for k, v in parameters.items()},
            "eventID": event_id,
            "readOnly": only_reads,
        }
        kinds = _RESOURCES.get(call.service, {})
        event = {
            "EventId": event_id,
            "EventName": name,
            "ReadOnly": str(only_reads).lower(),
            "AccessKeyId": call.key,
            "EventTime": int(now),
            "EventSource": source,
            "Username": caller[1] or caller[0].rpartition("/")[2] or "root",
            "Resources": [
                {
                    "ResourceType": f"AWS::{call.service.upper()}::{kinds[key]}",
                    "ResourceName": value,
                }
                for key, value in parameters.items()
                if key in kinds
            ],
            "CloudTrailEvent": json.dumps(record),
        }
        self._count += 1
        self._events[call.account, region].append(_Recorded(self._count, now + self.delay, event))

    def look_up(
        self, account: str, region: str, asked: Mapping[str, Any]
    ) -> Refusal | dict[str, Any]:
        """Returns one page, with the newest event first."""
        now, earlier = self._clock(), self._lookups[account, region]
        if len(earlier) == _PER_SECOND and now - earlier[0] < 1:
            return Refusal(400, "ThrottlingException", "Rate exceeded")
        earlier.append(now)
        if refusal := _objection_to(asked):
            return refusal
        start = max(asked.get("StartTime", 0), now - _KEPT_SECONDS)
        before = int(asked.get("NextToken", f"{self._count + 1}.").partition(".")[0])
        found = [
            one
            for one in reversed(self._events[account, region])
            if one.number < before
            and one.listed_from <= now
            and start <= one.event["EventTime"] <= asked.get("EndTime", now)
            and all(_has(one.event, **wanted) for wanted in asked.get("LookupAttributes", ()))
        ]
        page = found[: asked.get("MaxResults", _PAGE_SIZE)]
        more = {"NextToken": f"{page[-1].number}.{_digest(asked)}"} if found != page else {}
        return {"Events": [one.event for one in page], **more}


def _objection_to(asked: Mapping[str, Any]) -> Refusal | None:
    keys = [one.get("AttributeKey") for one in asked.get("LookupAttributes", ())]
    faults = {
        "InvalidLookupAttributes": len(keys) > 1 or {*keys} - {*_ATTRIBUTES, *_OF_RESOURCES},
        "InvalidMaxResults": not 1 <= asked.get("MaxResults", _PAGE_SIZE) <= _PAGE_SIZE,
        "InvalidTimeRange": asked.get("StartTime", 0) > asked.get("EndTime", float("inf")),
        "InvalidNextToken": "NextToken" in asked
        and asked["NextToken"].partition(".")[2] != _digest(asked),
    }
    fault = next((name for name, is_there in faults.items() if is_there), None)
    return Refusal(400, f"{fault}Exception", "The request is not valid") if fault else None


def _digest(asked: Mapping[str, Any]) -> str:
    """Returns what ties a token to its question."""
    question = [asked.get(key) for key in ("LookupAttributes", "StartTime", "EndTime")]
    return hashlib.sha256(json.dumps(question).encode()).hexdigest()[:16]


def _has(event: Mapping[str, Any], **wanted: str) -> bool:
    key = wanted["AttributeKey"]
    holders = event["Resources"] if key in _OF_RESOURCES else [event]
    return any(holder[key] == wanted["AttributeValue"] for holder in holders)


def _call(call: Signed, request: Request) -> tuple[str, dict[str, Any]]:
    text = request.get_data().decode(errors="replace")
    try:
        given = json.loads(text) if "json" in request.mimetype else dict(parse_qsl(text))
    except ValueError:
        given = {}
    named = {k[:1].lower() + k[1:]: v for k, v in given.items() if k not in ("Action", "Version")}
    return "" if " " in call.action else call.action, named


def _bucket_call(request: Request) -> tuple[str, dict[str, Any]]:
    """Returns no name for a call about objects, which is a data event and not in the history."""
    bucket, _, key = request.path.strip("/").partition("/")
    part = next((name for name in request.args if name != "x-id"), "")
    if key or not bucket or request.method not in _BUCKET_VERBS or request.args.get(part):
        return "", {}
    of_part = f"{_BUCKET_VERBS[request.method]}Bucket{part[:1].upper()}{part[1:]}"
    return of_part if part else _BUCKET_CALLS.get(request.method, ""), {"bucketName": bucket}


def _identity(call: Signed, partition: str, principal: str, session: str) -> dict[str, Any]:
    arn = f"arn:{partition}:iam::{call.account}:{principal or 'root'}"
    name, known = principal.rpartition("/")[2], {"accountId": call.account, "accessKeyId": call.key}
    if not session:
        return {"type": "IAMUser" if principal else "Root", "arn": arn, **known}
    return {
        "type": "AssumedRole",
        "arn": f"arn:{partition}:sts::{call.account}:assumed-role/{name}/{session}",
        **known,
        "sessionContext": {"sessionIssuer": {"type": "Role", "arn": arn, "userName": name}},
    }
