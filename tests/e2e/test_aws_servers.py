"""msk, alb and asg on the real provider: adopted and new ones go through one sandbox together."""

import base64
import email
import gzip
import json

from tests.support.adoption import adopt, old_state
from tests.support.fleet import account_file, ref
from tests.support.isolation import break_every_entry
from tests.support.namespaces import started
from tests.support.old_servers import USER_DATA, in_terraform
from tests.support.publishing import Inside
from tests.support.servers_in_a_vpc import LOGIN, RENDERED, TOKEN, VAULT, VERIFY, ZONES, Yard
from tests.support.tofu import Tofu

OLD, NEW = ("old-events", "old-front", "old-workers"), ("events", "front", "workers")
OF_ONE_YARD = {"clusters": 1, "keys": 1, "groups": 2, "listeners": 2, "rules": 6, "templates": 1}
POLICIES = ("resources", "secrets", "msk", "alb", "asg")


class Aws:
    """Sets up what the entries name, and reads back what they make."""

    def __init__(self, rig, yard):
        self.kafka, self.lb, self.scaling, self.ec2, self.secrets, self.classic = (
            rig.cloud.client(service, "shop")
            for service in ("kafka", "elbv2", "autoscaling", "ec2", "secretsmanager", "elb")
        )
        self.kms = rig.cloud.client("kms", "shop")
        iam, s3, acm = (rig.cloud.client(service, "shop") for service in ("iam", "s3", "acm"))
        ids = rig.cloud.ids
        self.subnets = [ids[f"subnet:yard-{zone}"] for zone in ZONES]
        certificate = acm.request_certificate(DomainName="example.com")["CertificateArn"]
        yard.locate(self.subnets, ids["security_group:yard"], certificate)
        iam.create_role(RoleName="worker", AssumeRolePolicyDocument="{}")
        s3.create_bucket(Bucket="shop-trust")
        s3.put_object(Bucket="shop-trust", Key="ca", Body=b"certificates")
        self.images = {release: self._image(release) for release in ("one", "two")}
        for path, data in VAULT.items():
            rig.vault.post(path.replace("/", "/data/", 1), json={"data": data}).raise_for_status()
        self.classic.create_load_balancer(
            LoadBalancerName="a1b2",
            Listeners=[{"Protocol": "TCP", "LoadBalancerPort": 443, "InstancePort": 30443}],
            Subnets=self.subnets,
            Tags=[{"Key": "kubernetes.io/service-name", "Value": "store/web"}],
        )
        self._instance = self.ec2.run_instances(
            ImageId=self.images["one"], MinCount=1, MaxCount=1, SubnetId=self.subnets[0]
        )["Instances"][0]["InstanceId"]

    def _image(self, release):
        image = self.ec2.register_image(Name=release)["ImageId"]
        self.ec2.create_tags(Resources=[image], Tags=[{"Key": "release", "Value": release}])
        return image

    def give_the_service(self, address, index):
        """Returns the id of the attachment that keeps the address's interface in use."""
        made = self.ec2.create_network_interface(
            SubnetId=self.subnets[0], Description="ELB a1b2", PrivateIpAddress=address
        )["NetworkInterface"]["NetworkInterfaceId"]
        return self.ec2.attach_network_interface(
            NetworkInterfaceId=made, InstanceId=self._instance, DeviceIndex=index
        )["AttachmentId"]

    def census(self):
        balancers = self.lb.describe_load_balancers()["LoadBalancers"]
        listed = (
            self.lb.describe_listeners(LoadBalancerArn=b["LoadBalancerArn"]) for b in balancers
        )
        listeners = [one["ListenerArn"] for page in listed for one in page["Listeners"]]
        keys = (self.kms.describe_key(KeyId=key["KeyId"]) for key in self.kms.list_keys()["Keys"])
        return {
            "clusters": len(self.kafka.list_clusters_v2()["ClusterInfoList"]),
            "keys": sum("SCRAM" in key["KeyMetadata"].get("Description", "") for key in keys),
            "groups": len(self.lb.describe_target_groups()["TargetGroups"]),
            "listeners": len(listeners),
            "rules": sum(len(self.lb.describe_rules(ListenerArn=a)["Rules"]) for a in listeners),
            "templates": len(self.ec2.describe_launch_templates()["LaunchTemplates"]),
        }

    def cluster(self, name):
        [found] = self.kafka.list_clusters_v2(ClusterNameFilter=name)["ClusterInfoList"]
        return self.kafka.describe_cluster(ClusterArn=found["ClusterArn"])["ClusterInfo"]

    def balancer(self, name):
        return self.lb.describe_load_balancers(Names=[name])["LoadBalancers"][0]

    def listener(self, name):
        listed = self.lb.describe_listeners(LoadBalancerArn=self.balancer(name)["LoadBalancerArn"])
        return next(one for one in listed["Listeners"] if one["Port"] == 443)

    def attributes(self, name):
        arn = self.balancer(name)["LoadBalancerArn"]
        listed = self.lb.describe_load_balancer_attributes(LoadBalancerArn=arn)["Attributes"]
        return {one["Key"]: one["Value"] for one in listed}

    def default_target(self, name):
        """The protocol and the addresses of the group that gets unmatched requests."""
        arn = self.listener(name)["DefaultActions"][0]["TargetGroupArn"]
        [group] = self.lb.describe_target_groups(TargetGroupArns=[arn])["TargetGroups"]
        listed = self.lb.describe_target_health(TargetGroupArn=arn)["TargetHealthDescriptions"]
        return group["Protocol"], [one["Target"]["Id"] for one in listed]

    def admitted(self, name):
        ids = self.balancer(name)["SecurityGroups"]
        [group] = self.ec2.describe_security_groups(GroupIds=ids)["SecurityGroups"]
        ranges = (r for p in group["IpPermissions"] for r in (*p["IpRanges"], *p["Ipv6Ranges"]))
        return {one.get("CidrIp") or one["CidrIpv6"] for one in ranges}

    def group(self, name):
        found = self.scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])
        return found["AutoScalingGroups"][0]

    def launched_by(self, name):
        """The version of the template that the group uses."""
        used = self.group(name)["MixedInstancesPolicy"]["LaunchTemplate"]
        version = used["LaunchTemplateSpecification"]["Version"]
        found = self.ec2.describe_launch_template_versions(
            LaunchTemplateName=name, Versions=[version]
        )
        return found["LaunchTemplateVersions"][0]["LaunchTemplateData"]

    def refreshes(self, name):
        found = self.scaling.describe_instance_refreshes(AutoScalingGroupName=name)
        return len(found["InstanceRefreshes"])


def test_they_are_adopted_made_changed_and_deleted(rig_for):
    yard = Yard()
    yard["alder"]["spec"] = {"region": "us-east-1", "account": ref(account_file("shop"))}
    rig = started(rig_for(yard))
    aws, store = Aws(rig, yard), Inside(rig.sandbox.clusters["alder"], "store")
    store.server.call("POST", "/api/v1/namespaces", json={"metadata": {"name": "store"}})
    old_outputs = adopt_from_opentofu(rig, yard, aws)
    first_address = aws.give_the_service("10.9.0.50", 1)
    create(rig, yard, aws, store)
    secrets = {name.partition("__")[0] for name in old_outputs}
    published = {f"{name}__{k}": v for name in secrets for k, v in store.data(name).items()}
    assert published == {name: str(output["value"]) for name, output in old_outputs.items()}
    aws.ec2.detach_network_interface(AttachmentId=first_address)
    aws.give_the_service("10.9.0.51", 2)
    update(rig, yard, aws, store)
    break_every_entry(rig, store)
    delete(rig, yard, aws, store)
    seen = "".join(rig.transcript) + b"".join(rig.backend_files().values()).decode(errors="replace")
    assert not [secret for secret in (LOGIN["password"], TOKEN, USER_DATA) if secret in seen]


def adopt_from_opentofu(rig, yard, aws):
    tofu = Tofu(rig, "shop").apply(in_terraform(yard, rig.cloud.ids["vpc:yard"], aws.images["one"]))
    yard.msk("old-events").asg("old-workers")
    yard.alb("old-front", access_logs=True, mutual_authentication=VERIFY)
    rig.save()
    # The provider that makes these is not at hand.
    suffixes = [f"random_id.old-front-{target}" for target in ("blue", "green")]
    state = tofu.state
    state["resources"] += old_state(*((one, {"id": "ASOrzQ"}) for one in suffixes))["resources"]
    (file := rig.cwd / "old.tfstate").write_text(json.dumps(state))
    found = adopt(rig, "--from", file).stack("shop")
    assert found["first_apply"]["changes"] == found["only_in_inventory"] == []
    assert [one["address"] for one in found["only_in_old_state"]] == suffixes
    assert {a for change in found["changes"] for a in change["addresses"]} == tofu.ids().keys()
    return tofu.state["outputs"]


def create(rig, yard, aws, store):
    yard.msk().asg().alb(idle_timeout=120, access_logs=True, mutual_authentication=VERIFY)
    yard.listed("front")["targets"][0] = {
        "name": "blue",
        "default": True,
        "openshift_service": "web",
    }
    rig.save()
    rig.kill_and_repair("aws-resources.shop", "^POST .*/scram-secrets")
    assert {op for op, _ in rig.apply().changes} <= {"create", "update"}
    assert aws.census() == {name: 2 * number for name, number in OF_ONE_YARD.items()}
    rig.assert_converged()
    rig.cloud.forget_calls()
    assert rig.run("drift", "--format=json").stack_drift("shop") == []
    assert not rig.cloud.reads_beyond(*(f"drift-{name}" for name in POLICIES))

    cluster = aws.cluster("events")
    [user] = aws.kafka.list_scram_secrets(ClusterArn=cluster["ClusterArn"])["SecretArnList"]
    assert json.loads(aws.secrets.get_secret_value(SecretId=user)["SecretString"]) == LOGIN
    logs = cluster["LoggingInfo"]["BrokerLogs"]["CloudWatchLogs"]
    assert logs == {"Enabled": True, "LogGroup": "events-msk-broker-logs"}
    assert aws.default_target("front") == ("HTTPS", ["10.9.0.50"])
    assert aws.listener("front")["MutualAuthentication"]["Mode"] == "verify"
    assert aws.admitted("front") == {"198.51.100.0/24"}
    assert aws.admitted("old-front") == {"198.51.100.0/24", "::/0"}
    assert store.data("front-alb")["dns_name"] == aws.balancer("front")["DNSName"]
    packed = base64.b64decode(aws.launched_by("workers")["UserData"])
    [part] = email.message_from_bytes(gzip.decompress(packed)).get_payload()
    assert (part.get_content_type(), part.get_payload()) == ("text/x-shellscript", RENDERED)
    assert (aws.launched_by("old-workers")["UserData"], aws.refreshes("old-workers")) == (
        USER_DATA,
        0,
    )


def update(rig, yard, aws, store):
    by_hand = {"ResourceId": "workers", "ResourceType": "auto-scaling-group", "Key": "owner"}
    aws.scaling.create_or_update_tags(Tags=[by_hand | {"Value": "ana", "PropagateAtLaunch": False}])
    kafka, front = yard.defaults("events"), yard.listed("front")
    kafka["kafka_version"], kafka["broker_node_group_info"]["ebs_volume_size"] = "3.7.x", 200
    del kafka["open_monitoring"], kafka["logging_info"]
    del front["idle_timeout"], front["access_logs"], front["mutual_authentication"]
    del front["rules"][0]
    yard.listed("old-front")["targets"][0]["protocol"] = "HTTP"
    yard.listed("workers")["image"][0]["value"] = "two"
    del yard.defaults("workers")["enabled_metrics"], yard.listed("workers")["extra_tags"]
    del yard.defaults("workers")["instances_distribution"]
    rig.save()
    told = rig.run("apply", "--yes", "--enable-deletion").out
    assert "outside change" not in told
    assert "spotAllocationStrategy" not in told
    assert "replaces all its instances" in " ".join(told.split())
    assert "priority 3 then sends path-pattern /next/* to green (100%)" in " ".join(told.split())
    rig.assert_converged()

    cluster = aws.cluster("events")
    assert cluster["CurrentBrokerSoftwareInfo"]["KafkaVersion"] == "3.7.x"
    assert "/events-3-7-x/" in cluster["CurrentBrokerSoftwareInfo"]["ConfigurationArn"]
    assert cluster["BrokerNodeGroupInfo"]["StorageInfo"]["EbsStorageInfo"]["VolumeSize"] == 200
    assert not cluster["OpenMonitoring"]["Prometheus"]["JmxExporter"]["EnabledInBroker"]
    assert not cluster["LoggingInfo"]["BrokerLogs"]["CloudWatchLogs"]["Enabled"]
    assert aws.default_target("front") == ("HTTPS", ["10.9.0.51"])
    assert aws.default_target("old-front") == ("HTTP", ["10.9.0.10"])
    assert aws.listener("front")["MutualAuthentication"]["Mode"] == "off"
    attributes = aws.attributes("front")
    assert attributes["idle_timeout.timeout_seconds"] == "60"
    assert attributes["access_logs.s3.enabled"] == "false"
    group = aws.group("workers")
    tags = {tag["Key"]: tag["PropagateAtLaunch"] for tag in group["Tags"]}
    assert (tags["owner"], tags["Name"], "team" in tags) == (False, True, False)
    assert group["MixedInstancesPolicy"]["InstancesDistribution"]["OnDemandBaseCapacity"] == 0
    assert (group["EnabledMetrics"], aws.refreshes("workers")) == ([], 1)
    assert aws.launched_by("workers")["ImageId"] == aws.images["two"]
    published = {"image_id": aws.images["two"], "template_latest_version": "2"}
    assert store.data("workers-asg") == published


def delete(rig, yard, aws, store):
    yard.drop(*OLD, *NEW, "newcomer")
    rig.save()
    assert {op for op, _ in rig.apply("--enable-deletion").changes} == {"delete"}
    assert aws.kafka.list_clusters_v2()["ClusterInfoList"] == []
    assert aws.kafka.list_configurations()["Configurations"] == []
    assert aws.lb.describe_load_balancers()["LoadBalancers"] == []
    assert aws.lb.describe_target_groups()["TargetGroups"] == []
    assert aws.lb.describe_trust_stores()["TrustStores"] == []
    assert aws.scaling.describe_auto_scaling_groups()["AutoScalingGroups"] == []
    assert aws.ec2.describe_launch_templates()["LaunchTemplates"] == []
    assert store.secrets() == {}
