"""The AWS calls of a no-change preview in plain boto3, with nothing compared. See `quiet.py`.

The job comes as JSON on stdin, and the ids of the peering connections found go to stdout.
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import boto3

_session = boto3.Session()
# A session is not thread-safe; the clients that it makes are.
_lock = threading.Lock()


def connect(service, region, keys):
    with _lock:
        return _session.client(service, region, **keys)


def listed(ec2, operation, key, page_size=1000):
    pages = ec2.get_paginator(operation).paginate(PaginationConfig={"PageSize": page_size})
    return [item for page in pages for item in page[key]]


def links_in(ec2, is_wanted=lambda vpc: True):
    if not any(map(is_wanted, listed(ec2, "describe_vpcs", "Vpcs"))):
        return []
    listed(ec2, "describe_route_tables", "RouteTables", 100)
    return listed(ec2, "describe_vpc_peering_connections", "VpcPeeringConnections")


class Account:
    def __init__(self, keys, region, roles, vpcs, has_mesh):
        self._keys, self._region, self._vpcs, self.roles = keys, region, vpcs, roles
        self._sts, self._ec2 = connect("sts", region, keys), connect("ec2", region, keys)
        self._sts.get_caller_identity()
        self.regions = [region] if vpcs else []
        if has_mesh:
            self.regions = [each["RegionName"] for each in self._ec2.describe_regions()["Regions"]]

    def read_region(self, region):
        ec2 = self._ec2 if region == self._region else connect("ec2", region, self._keys)
        return links_in(ec2, lambda vpc: vpc["VpcId"] in self._vpcs)

    def read_role(self, role, is_first):
        """Each account tries its role, and only the first one lists what the role sees."""
        given = self._sts.assume_role(RoleArn=role, RoleSessionName="bare")["Credentials"]
        keys = {
            "aws_access_key_id": given["AccessKeyId"],
            "aws_secret_access_key": given["SecretAccessKey"],
            "aws_session_token": given["SessionToken"],
        }
        return links_in(connect("ec2", self._region, keys)) if is_first else []


def main():
    job, reads, seen = json.load(sys.stdin), [], set()
    with ThreadPoolExecutor(job["threads"]) as pool:
        for account in pool.map(lambda fields: Account(**fields), job["accounts"]):
            reads += [pool.submit(account.read_role, r, r not in seen) for r in account.roles]
            reads += [pool.submit(account.read_region, region) for region in account.regions]
            seen.update(account.roles)
    print(*{link["VpcPeeringConnectionId"] for read in reads for link in read.result()})


if __name__ == "__main__":
    main()
