"""Reads and changes the emulated AWS with plain boto3, independently of the code under test."""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import boto3
import httpx
from botocore.config import Config

POLICIES = Path(__file__).parents[2] / "examples/policies"
LIVE = ("active", "pending-acceptance")


class Cloud:
    def __init__(self, url, world, ids):
        self.url = url
        self.world = world
        self.ids = dict(ids)
        self._session = boto3.Session("anyone", "anything")
        self._clients = {}

    def client(self, service, account, region="us-east-1"):
        if (service, account, region) not in self._clients:
            options = {
                "endpoint_url": self.url,
                "region_name": region,
                "config": Config(proxies={}),
            }
            role = f"arn:aws:iam::{self.world['accounts'][account]['uid']}:role/observer"
            sts = self._session.client("sts", **options)
            # The emulator's keys expire, and a soak test lasts for hours.
            keys = sts.assume_role(RoleArn=role, RoleSessionName="tests", DurationSeconds=43200)
            keys = keys["Credentials"]
            self._clients[service, account, region] = self._session.client(
                service,
                aws_access_key_id=keys["AccessKeyId"],
                aws_secret_access_key=keys["SecretAccessKey"],
                aws_session_token=keys["SessionToken"],
                **options,
            )
        return self._clients[service, account, region]

    def ec2(self, vpc):
        """A client in the VPC's account and region."""
        found = self.world["vpcs"][vpc]
        return self.client("ec2", found["account"], found["region"])

    def name_of(self, resource_id):
        return next(
            (k.partition(":")[2] for k, v in self.ids.items() if v == resource_id), resource_id
        )

    def links(self, states=LIVE):
        """By id, as each requester sees them."""
        return {
            link["VpcPeeringConnectionId"]: link
            for vpc in self.world["vpcs"]
            for link in self.ec2(vpc).describe_vpc_peering_connections(
                Filters=[{"Name": "requester-vpc-info.vpc-id", "Values": [self.ids[f"vpc:{vpc}"]]}]
            )["VpcPeeringConnections"]
            if link["Status"]["Code"] in states
        }

    def link_id(self, name):
        [found] = [key for key, link in self.links().items() if tags_of(link).get("Name") == name]
        return found

    def network(self):
        """Sorted lists of all live links, all routes over any link, and all ingress rules."""
        links = self.links()
        names = {key: tags_of(link).get("Name", key) for key, link in links.items()}
        peerings = [
            (
                names[key] if link["Status"]["Code"] == "active" else f"{names[key]} (pending)",
                self.name_of(link["RequesterVpcInfo"]["VpcId"]),
                self.name_of(link["AccepterVpcInfo"]["VpcId"]),
            )
            for key, link in links.items()
        ]
        routes, rules = [], []
        for vpc in self.world["vpcs"]:
            in_vpc = [{"Name": "vpc-id", "Values": [self.ids[f"vpc:{vpc}"]]}]
            for table in self.ec2(vpc).describe_route_tables(Filters=in_vpc)["RouteTables"]:
                routes += [
                    (
                        self.name_of(table["RouteTableId"]),
                        route.get("DestinationCidrBlock") or route["DestinationIpv6CidrBlock"],
                        names[route["VpcPeeringConnectionId"]]
                        if route["State"] == "active"
                        else "blackhole",
                    )
                    for route in table["Routes"]
                    if route.get("VpcPeeringConnectionId")
                ]
            for group in self.ec2(vpc).describe_security_groups(Filters=in_vpc)["SecurityGroups"]:
                rules += [
                    (
                        group["GroupName"],
                        source.get("CidrIp") or source["CidrIpv6"],
                        rule["IpProtocol"],
                        rule.get("FromPort"),
                        rule.get("ToPort"),
                    )
                    for rule in group["IpPermissions"]
                    for source in (*rule["IpRanges"], *rule.get("Ipv6Ranges", ()))
                ]
        return {"peerings": sorted(peerings), "routes": sorted(routes), "rules": sorted(rules)}

    def resolving(self, name):
        """The VPCs of a link that have DNS resolution on."""
        link = self.links()[self.link_id(name)]
        sides = link["RequesterVpcInfo"], link["AccepterVpcInfo"]
        on = (s for s in sides if s["PeeringOptions"]["AllowDnsResolutionFromRemoteVpc"])
        return {self.name_of(side["VpcId"]) for side in on}

    def make_link(self, requester, accepter, *, accept=True):
        theirs = self.world["vpcs"][accepter]
        link_id = self.ec2(requester).create_vpc_peering_connection(
            VpcId=self.ids[f"vpc:{requester}"],
            PeerVpcId=self.ids[f"vpc:{accepter}"],
            PeerOwnerId=self.world["accounts"][theirs["account"]]["uid"],
            PeerRegion=theirs["region"],
        )["VpcPeeringConnection"]["VpcPeeringConnectionId"]
        if accept:
            self.ec2(accepter).accept_vpc_peering_connection(VpcPeeringConnectionId=link_id)
        return link_id

    def add_table(self, vpc, name):
        table = self.ec2(vpc).create_route_table(VpcId=self.ids[f"vpc:{vpc}"])["RouteTable"]
        self.ids[f"route_table:{name}"] = table["RouteTableId"]
        return table["RouteTableId"]

    def route(self, table, destination):
        """The arguments that name one route."""
        return {
            "RouteTableId": self.ids[f"route_table:{table}"],
            f"Destination{'Ipv6' * (':' in destination)}CidrBlock": destination,
        }

    def gateway(self, vpc):
        return self.ec2(vpc).create_internet_gateway()["InternetGateway"]["InternetGatewayId"]

    def destroy_vpc(self, vpc):
        """As a cluster's removal does: its links go with it."""
        ec2, vpc_id = self.ec2(vpc), self.ids[f"vpc:{vpc}"]
        for link_id, link in self.links().items():
            if vpc_id in (link["RequesterVpcInfo"]["VpcId"], link["AccepterVpcInfo"]["VpcId"]):
                ec2.delete_vpc_peering_connection(VpcPeeringConnectionId=link_id)
        for table, details in self.world["vpcs"][vpc]["route_tables"].items():
            if not details["main"]:
                ec2.delete_route_table(RouteTableId=self.ids[f"route_table:{table}"])
        ec2.delete_vpc(VpcId=vpc_id)

    def inject(self, *faults):
        """Replaces the faults in force."""
        self._control("PUT", "faults", json=faults)

    def expire_requests(self):
        self._control("POST", "expire-requests")

    def delay_history(self, seconds):
        """Later calls take this long to reach CloudTrail's history."""
        self._control("PUT", "history-delay", content=str(seconds))

    def passwords(self):
        """Each database's master password, which AWS itself would never tell."""
        return self._control("GET", "passwords").json()

    def master_users(self):
        return self._control("GET", "master-users").json()

    def tokens(self):
        """The tokens that each cache accepts."""
        return self._control("GET", "tokens").json()

    def calls(self):
        return self._control("GET", "calls").json()

    def forget_calls(self):
        self._control("DELETE", "calls")

    def writes(self):
        reads = ("Describe", "Get", "List", "AssumeRole", "Decrypt", "GET ", "HEAD ", "POST /token")
        return [call["action"] for call in self.calls() if not call["action"].startswith(reads)]

    def refusals(self):
        """The calls that the caller had no right to make."""
        return [(call["action"], call["refused"]) for call in self.calls() if call["refused"]]

    def calls_beyond(self, policy):
        """The EC2 calls so far that this one of our example policies does not allow."""
        statements = json.loads((POLICIES / f"{policy}.json").read_text())["Statement"]
        made = {f"ec2:{call['action']}" for call in self.calls() if call["service"] == "ec2"}
        assert made
        return made.difference(*(statement["Action"] for statement in statements))

    def reads_beyond(self, *policies):
        """The calls so far that these example policies do not allow. REST calls name no action."""
        files = (json.loads((POLICIES / f"{name}.json").read_text()) for name in policies)
        allowed = [one for file in files for s in file["Statement"] for one in s["Action"]]
        made = {f"{call['service']}:{call['action']}" for call in self.calls()}
        named = {one for one in made if " " not in one and not one.startswith("sts:")}
        assert named
        return {one for one in named if not any(fnmatchcase(one, p) for p in allowed)}

    def _control(self, method, path, **options):
        response = httpx.request(
            method, f"{self.url}/_sandbox/{path}", trust_env=False, timeout=60, **options
        )
        return response.raise_for_status()


def tags_of(resource):
    return {tag["Key"]: tag["Value"] for tag in resource.get("Tags", [])}


def change_records(route53, zone, **records):
    """Sends one batch, with a record set for each action, such as `CREATE`."""
    changes = [{"Action": action, "ResourceRecordSet": one} for action, one in records.items()]
    route53.change_resource_record_sets(HostedZoneId=zone, ChangeBatch={"Changes": changes})
