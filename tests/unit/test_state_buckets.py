"""`state-buckets` against botocore's Stubber, since the emulator cannot import, and the forges."""

import contextlib
import json
from datetime import UTC, datetime
from types import SimpleNamespace

import jinja2
import pytest
import yaml
from botocore.stub import ANY, Stubber

from moorings.clients import cloudformation
from moorings.clients.aws_keys import Keys
from moorings.context import Context
from moorings.operations.validation import validate
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.sources.folder import load_inventory
from moorings.state_buckets import templates
from moorings.state_buckets.buckets import Options
from moorings.state_buckets.run import reconcile
from tests.support import forges, repositories
from tests.support.fleet import SETTINGS, Fleet, ref
from tests.support.qontract import bundle_of
from tests.support.repositories import DEFAULT_BRANCH
from tests.support.unleash import unleash

pytestmark = pytest.mark.slow

ACCOUNT_FILE = "data/aws/fresh.yml"
STATE_FILE = "data/aws/fresh-terraform-state.yml"
TITLE = "[auto] Terraform State settings for AWS account fresh"
MARKER = "**DO NOT MANUALLY CHANGE ANYTHING BELOW THIS LINE**"
OWN = """\
Parameters: {BucketName: {Type: String}}
Resources:
  Theirs:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    Properties: {BucketName: !Ref BucketName, ObjectLockEnabled: false}
Outputs: {Arn: {Value: !GetAtt Theirs.Arn}}
"""
OWN_AS_JSON = {
    "Outputs": {"Arn": {"Value": {"Fn::GetAtt": ["Theirs", "Arn"]}}},
    "Resources": {
        "Theirs": {
            "Properties": {"ObjectLockEnabled": False, "BucketName": {"Ref": "BucketName"}},
            "DeletionPolicy": "Retain",
            "Type": "AWS::S3::Bucket",
        }
    },
    "Parameters": {"BucketName": {"Type": "String"}},
}
UNSET = {
    "GetBucketEncryption": "ServerSideEncryptionConfigurationNotFoundError",
    "GetBucketLifecycleConfiguration": "NoSuchLifecycleConfiguration",
    "GetBucketPolicy": "NoSuchBucketPolicy",
    "GetPublicAccessBlock": "NoSuchPublicAccessBlockConfiguration",
    "GetBucketTagging": "NoSuchTagSet",
}
KEY = "arn:aws:kms:us-east-1:100000000001:key/0123"
BY_KEY = {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": KEY}
KMS = {
    "GetBucketEncryption": {
        "ServerSideEncryptionConfiguration": {
            "Rules": [{"ApplyServerSideEncryptionByDefault": BY_KEY, "BucketKeyEnabled": True}]
        }
    }
}
READERS = {"Sid": "Readers", "Effect": "Allow", "Principal": {"AWS": "1"}, "Action": "s3:GetObject"}
POLICY = {"GetBucketPolicy": {"Policy": json.dumps({"Statement": [READERS]})}}


class Calls:
    """The CloudFormation calls that one stack must get, in order. Any other call is an error."""

    def __init__(self, name, region="us-east-1", tags=None):
        self.name, self.region, self.expected = name, region, []
        self.parameters = [{"ParameterKey": "BucketName", "ParameterValue": name}]
        self.tags = [{"Key": key, "Value": value} for key, value in (tags or {}).items()]

    def add(self, method, parameters, answer):
        self.expected.append((method, parameters, answer))
        return self

    def absent(self, message="Stack with id x does not exist"):
        return self.add("describe_stacks", {"StackName": self.name}, message)

    def status(self, status):
        stack = {"StackName": self.name, "CreationTime": datetime.now(UTC), "StackStatus": status}
        stack |= {"Parameters": self.parameters, "Tags": self.tags, "StackStatusReason": "why"}
        return self.add("describe_stacks", {"StackName": self.name}, {"Stacks": [stack]})

    def found(self, template, status="CREATE_COMPLETE"):
        wanted = {"StackName": self.name, "TemplateStage": "Original"}
        return self.status(status).add("get_template", wanted, {"TemplateBody": template})

    def change_set(self, verb, template, *statuses, bucket="StateBucket", policy=None):
        kind = {"ChangeSetName": f"{verb}-{self.name}", "ChangeSetType": verb.upper()}
        wanted = self._content(template) | kind
        if verb == "create":
            wanted["ImportExistingResources"] = True
        else:
            # CloudFormation imports a name from a parameter only if told to, and then no tags.
            del wanted["Tags"]
            kinds = ((bucket, "Bucket", "BucketName"), (policy, "BucketPolicy", "Bucket"))
            wanted["ResourcesToImport"] = [
                {
                    "LogicalResourceId": logical_id,
                    "ResourceType": f"AWS::S3::{kind}",
                    "ResourceIdentifier": {key: self.name},
                }
                for logical_id, kind, key in kinds
                if logical_id
            ]
        self.add("create_change_set", wanted, {"Id": "arn:set"})
        for status in statuses:
            answer = {"Status": status, "StatusReason": "it is taken"}
            self.add("describe_change_set", {"ChangeSetName": "arn:set"}, answer)
        if statuses[-1] == "FAILED":
            return self
        return self.add("execute_change_set", {"ChangeSetName": "arn:set"}, {})

    def update(self, template, answer=None, **changed):
        return self.add("update_stack", self._content(template) | changed, answer or {})

    def _content(self, template):
        content = {"TemplateBody": template, "Parameters": self.parameters, "Tags": self.tags}
        return {"StackName": self.name, **content}


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.bucket_status = {"fresh": 404, "known": 200}
        self.live = {"GetBucketVersioning": {}}
        """The answers of S3, by action."""
        self.fleet = Fleet().account("known").account("fresh", "eu-west-1")
        del self.fleet["fresh"]["terraformState"], self.fleet.files["/aws/fresh-state.yml"]
        inventory = load_inventory(self.fleet.write_inventory(folder))
        self.full = templates.full_template(inventory, Options()).text
        self.for_import = templates.import_template(inventory, Options()).text

    def own(self, path, text):
        file = self.folder / f"resources{path}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def run(self, *stacks, only=("known",), save=True, settings=None, **options):
        if save:
            self.fleet.write_inventory(self.folder)
        given = {"inventory": self.folder, "account": only, "attempts": 1} | (settings or {})
        context, keys = Context(Settings(**given)), Keys("id", "secret")
        context.aws.keys = lambda identity: keys
        with contextlib.ExitStack() as stack:
            stubs = {}
            for region in ("us-east-1", "eu-west-1"):
                with context.aws.acting(keys, "cloudformation", region) as client:
                    stubs[region] = stack.enter_context(Stubber(client))
                with context.aws.acting(keys, "s3", region) as client:
                    client.meta.events.register("before-call.s3", self._s3)
            for calls in stacks:
                for method, wanted, answer in calls.expected:
                    if isinstance(answer, str):
                        stubs[calls.region].add_client_error(
                            method, "ValidationError", answer, expected_params=wanted
                        )
                    else:
                        stubs[calls.region].add_response(method, dict(answer), wanted)
            outcomes = reconcile(context, Options(**options)).outcomes
            for stub in stubs.values():
                stub.assert_no_pending_responses()
        return outcomes[0] if len(outcomes) == 1 else outcomes

    def _s3(self, model, params, **_):
        status, answer = 200, self.live.get(model.name)
        if model.name == "HeadBucket":
            account = "fresh" if "fresh" in params["url"] else "known"
            assert params["headers"]["x-amz-expected-bucket-owner"] == self.fleet.uid(account)
            status, answer = self.bucket_status[account], {}
        elif answer is None:
            status, answer = 404, {"Error": {"Code": UNSET[model.name]}}
        elif "Error" in answer:
            status = 403
        return SimpleNamespace(status_code=status), {
            **answer,
            "ResponseMetadata": {"HTTPStatusCode": status},
        }

    def announce(self, **options):
        """A run for the new account, whose stack an earlier run has made."""
        made = Calls("terraform-fresh", "eu-west-1").found(self.full)
        return self.run(made, only=("fresh",), **options)


def said(outcome):
    return " ".join(f"{p.code} {p.origin} {p.message} {p.remedy}" for p in outcome.problems)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(cloudformation, "_POLL_SECONDS", 0)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
    return Bench(tmp_path)


@pytest.fixture(params=[repositories.GitLab, repositories.GitHub])
def forge(request, bench, monkeypatch):
    with forges.running(request.param()) as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        repositories.skip_pauses(monkeypatch)
        running.take_files_from(bench.folder)
        yield running


def test_the_default_template_protects_the_bucket(bench):
    resources = templates.Template.parse("", bench.full).content["Resources"]
    assert {resource["DeletionPolicy"] for resource in resources.values()} == {"Retain"}
    bucket, policy = (resource["Properties"] for resource in resources.values())
    assert bucket["VersioningConfiguration"] == {"Status": "Enabled"}
    assert "AES256" in str(bucket["BucketEncryption"])
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == ["true"] * 4
    [rule] = policy["PolicyDocument"]["Statement"]
    assert (rule["Effect"], rule["Condition"]) == (
        "Deny",
        {"Bool": {"aws:SecureTransport": "false"}},
    )


@pytest.mark.parametrize("ending", ["IMPORT_COMPLETE", "CREATE_COMPLETE"])
def test_a_named_bucket_is_imported_in_its_own_region_and_then_updated(bench, ending):
    fleet = bench.fleet.account("payer", organizationAccountTags={"b": "payer", "c": "payer"})
    fleet.files["/aws/known-state.yml"]["region"] = "eu-west-1"
    fleet["known"]["organization"] = {"payerAccount": ref("/aws/payer.yml"), "tags": {"c": "own"}}
    defaults = {"default_tags": {"a": "all", "b": "all"}}
    fleet.files["/tags.yml"] = {"$schema": "/external-resources/settings-1.yml", **defaults}
    calls = Calls("known-state", "eu-west-1", {"a": "all", "b": "payer", "c": "own"}).absent()
    calls.change_set("import", bench.for_import, "CREATE_PENDING", "CREATE_COMPLETE")
    calls.status("REVIEW_IN_PROGRESS").status(ending).update(bench.full)
    outcome = bench.run(
        calls.status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS").status("UPDATE_COMPLETE")
    )
    assert (outcome.status, outcome.action, outcome.settings) == ("changed", "import", None)


@pytest.mark.parametrize(("status", "action"), [(200, "import"), (403, "create"), (500, "none")])
def test_a_new_accounts_bucket_is_imported_if_it_has_it_already(bench, status, action):
    bench.bucket_status["fresh"] = status
    calls = Calls("terraform-fresh", "eu-west-1").absent()
    outcome = bench.run(calls, only=("fresh",), dry_run=True, settings={"only": ("aws-resources",)})
    assert (outcome.action, outcome.status == "failed") == (action, status == 500)


@pytest.mark.parametrize(("status", "action"), [(404, "create"), (403, "import")])
def test_a_named_bucket_is_created_only_if_it_is_surely_absent(bench, status, action):
    bench.bucket_status["known"] = status
    assert bench.run(Calls("known-state").absent(), dry_run=True).action == action


def test_an_account_whose_file_is_unreadable_fails_the_run(bench):
    (bench.folder / ACCOUNT_FILE).write_text("$schema: /aws/account-1.yml\nname: [")
    settings = Settings(inventory=bench.folder, exclude_account=("known",))
    bench.fleet.account("idle", terraformUsername=None)
    (bench.folder / "data/idle.yml").write_text(
        yaml.safe_dump(bench.fleet["idle"] | {"terraformState": None})
    )
    result = reconcile(Context(settings), Options())
    assert [outcome.account for outcome in result.outcomes] == ["idle"]
    assert [problem.origin.file for problem in result.problems] == [ACCOUNT_FILE]


def test_a_dry_run_only_reads_and_only_it_may_have_read_only_keys(bench):
    before, read_only = bundle_of(bench.folder), {"read_only_roles": {"*": "viewer"}}
    stacks = Calls("terraform-fresh", "eu-west-1").absent(), Calls("known-state").absent()
    outcomes = bench.run(*stacks, only=(), dry_run=True, write=True, settings=read_only)
    assert [(o.action, o.settings) for o in outcomes] == [("create", "needed"), ("import", None)]
    assert bundle_of(bench.folder) == before
    with pytest.raises(Failure, match="read-only"):
        bench.run(settings=read_only)


def test_accounts_without_a_user_or_that_opt_out_are_skipped(bench):
    del bench.fleet["fresh"]["terraformUsername"]
    bench.fleet["known"]["disable"] = {"integrations": ["terraform-init"]}
    assert [outcome.status for outcome in bench.run(only=())] == ["skipped", "skipped"]


def test_one_failing_account_stops_no_other_and_is_not_announced(bench):
    failing = Calls("terraform-fresh", "eu-west-1").absent()
    failing.change_set("create", bench.full, "FAILED")
    working = Calls("known-state", tags={"old": "tag"}).found(bench.full)
    working.update(bench.full, Tags=[]).status("UPDATE_COMPLETE")
    fresh, known = bench.run(failing, working, only=(), write=True, overwrite=True)
    assert "is FAILED: it is taken" in said(fresh)
    assert (known.status, known.differences) == ("changed", ("tags",))
    assert not (bench.folder / STATE_FILE).exists()


@pytest.mark.parametrize(
    "status",
    [
        *("ROLLBACK_COMPLETE", "CREATE_FAILED", "REVIEW_IN_PROGRESS", "UPDATE_IN_PROGRESS"),
        *("UPDATE_ROLLBACK_FAILED", "IMPORT_ROLLBACK_COMPLETE"),
    ],
)
def test_a_stack_in_a_bad_status_is_reported_and_left_alone(bench, status):
    outcome = bench.run(Calls("known-state").status(status))
    assert outcome.status == "failed"
    assert f"is {status}: why" in said(outcome)


def test_a_rolled_back_update_is_reported_and_tried_again(bench):
    calls = Calls("known-state").found(bench.for_import, "UPDATE_ROLLBACK_COMPLETE")
    assert "stack_rolled_back" in said(bench.run(calls, dry_run=True))
    failed = bench.run(calls.update(bench.full).status("UPDATE_ROLLBACK_COMPLETE"))
    assert failed.status == "failed"


def test_only_a_stack_that_does_not_exist_is_absent(bench):
    assert "aws_failed" in said(bench.run(Calls("known-state").absent("1 validation error")))


def test_templates_are_compared_by_content_and_a_no_op_is_no_error(bench):
    bench.own(templates.FULL, OWN)
    assert bench.run(Calls("known-state").found(json.dumps(OWN_AS_JSON))).status == "unchanged"
    calls = Calls("known-state").found(f"Description: other\n{OWN}")
    assert bench.run(calls, dry_run=True).differences == ("template",)
    assert bench.run(calls.update(OWN, "No updates are to be performed.")).status == "unchanged"


def test_no_template_may_remove_or_replace_the_bucket(bench):
    assert "bucket_at_risk" in said(bench.run(Calls("known-state").found(OWN)))
    renamed = bench.full.replace("BucketName: !Ref BucketName", "BucketName: another")
    assert "bucket_at_risk" in said(bench.run(Calls("known-state").found(renamed)))
    bench.own(templates.FULL, OWN)
    assert "default bucket-import.yaml" in said(bench.run(Calls("known-state").absent()))


def test_another_stack_with_the_buckets_name_is_left_alone(bench):
    network = "Resources: {Vpc: {Type: AWS::EC2::VPC, DeletionPolicy: Retain}}"
    assert "foreign_stack" in said(bench.run(Calls("known-state").found(network)))


def test_an_update_deletes_nothing_else_of_the_stack(bench):
    def with_key(more=""):
        return bench.full + f"  Key: {{Type: AWS::KMS::Key{more}}}\n"

    refused = said(bench.run(Calls("known-state").found(with_key())))
    assert "resource_at_risk" in refused
    assert "`Key`" in refused
    retained = Calls("known-state").found(with_key(", DeletionPolicy: Retain"))
    assert bench.run(retained.update(bench.full).status("UPDATE_COMPLETE")).status == "changed"


class Caught:
    """Equal to any argument, which it keeps."""

    __hash__ = None

    def __eq__(self, other):
        self.value = other
        return True


def test_the_default_template_keeps_a_buckets_own_key_and_policy(bench):
    bench.live |= KMS | POLICY
    sent, calls = Caught(), Calls("known-state").absent()
    calls.change_set("import", bench.for_import, "CREATE_COMPLETE").status("IMPORT_COMPLETE")
    assert bench.run(calls.update(sent).status("UPDATE_COMPLETE")).status == "changed"
    [bucket] = json.loads(sent.value)["Resources"].values()
    assert bucket["Properties"]["BucketEncryption"]["ServerSideEncryptionConfiguration"] == [
        {"ServerSideEncryptionByDefault": BY_KEY, "BucketKeyEnabled": "true"}
    ]
    assert bucket["Properties"]["VersioningConfiguration"] == {"Status": "Enabled"}
    assert bench.run(Calls("known-state").found(sent.value)).status == "unchanged"


def with_properties(**properties):
    content = json.loads(json.dumps(OWN_AS_JSON))
    content["Resources"]["Theirs"]["Properties"] |= properties
    return json.dumps(content)


def encrypted(**default):
    rules = [{"ServerSideEncryptionByDefault": default}]
    return {"BucketEncryption": {"ServerSideEncryptionConfiguration": rules}}


def expiring(**rule):
    return {"LifecycleConfiguration": {"Rules": [{"Id": "old", "Status": "Enabled", **rule}]}}


def live_rule(**rule):
    versions = {"NoncurrentVersionExpiration": {"NoncurrentDays": 90}}
    rules = [{"ID": "old", "Status": "Enabled", "Filter": {}, **versions, **rule}]
    return {"GetBucketLifecycleConfiguration": {"Rules": rules}}


VERSIONED = {"GetBucketVersioning": {"Status": "Enabled"}}
BLOCKED = {"GetPublicAccessBlock": {"PublicAccessBlockConfiguration": {"BlockPublicAcls": True}}}
AFTER_90 = expiring(NoncurrentVersionExpiration={"NoncurrentDays": 90})
OWN_KEY = {"Fn::Sub": "arn:${AWS::Partition}:kms:${AWS::Region}:${AWS::AccountId}:key/0123"}


@pytest.mark.parametrize(
    ("live", "old", "new", "words"),
    [
        (KMS, {}, encrypted(SSEAlgorithm="AES256"), KEY),
        (KMS, {}, encrypted(SSEAlgorithm="aws:kms"), KEY),
        (KMS, {}, encrypted(SSEAlgorithm="aws:kms", KMSMasterKeyID={"Ref": "Key"}), KEY),
        (KMS, encrypted(**BY_KEY), {}, KEY),
        (KMS, {}, encrypted(SSEAlgorithm="aws:kms", KMSMasterKeyID=OWN_KEY), None),
        (KMS | POLICY | VERSIONED | BLOCKED | live_rule(), {}, {}, None),
        ({}, {}, AFTER_90, "old versions of its objects after 90 days"),
        ({}, {}, expiring(ExpirationInDays=1), "its objects after 1 days"),
        ({}, {}, expiring(ExpirationDate="2030-01-01T00:00:00Z"), "on 2030"),
        ({}, {}, expiring(ExpirationInDays=1, Status="Disabled"), None),
        (live_rule(), {}, AFTER_90, None),
        (live_rule(), AFTER_90, expiring(NoncurrentVersionExpirationInDays=365), None),
        (live_rule(), AFTER_90, expiring(NoncurrentVersionExpirationInDays=7), "after 7 days"),
        (live_rule(), AFTER_90, {}, None),
        (live_rule(Filter={"Prefix": "logs/"}), {}, AFTER_90, "after 90 days"),
        (live_rule(Status="Disabled"), {}, AFTER_90, "after 90 days"),
        (live_rule(ID="by-hand"), {}, AFTER_90, "lifecycle rules by-hand"),
        (VERSIONED, {}, {"VersioningConfiguration": {"Status": "Suspended"}}, "versioning"),
        (VERSIONED, {"VersioningConfiguration": {"Status": "Enabled"}}, {}, "versioning"),
        (BLOCKED, {}, {"PublicAccessBlockConfiguration": {"IgnorePublicAcls": True}}, "BlockPub"),
    ],
)
def test_an_own_template_takes_no_live_setting_without_consent(bench, live, old, new, words):
    bench.live |= live
    bench.own(templates.FULL, text := with_properties(**new))
    calls = Calls("known-state").found(with_properties(**old, AccessControl="Private"))
    if words:
        refusal = said(bench.run(calls))
        assert all(part in refusal for part in ("setting_at_risk resources/", words, "--overwrite"))
    done = bench.run(calls.update(text).status("UPDATE_COMPLETE"), overwrite=bool(words))
    assert (done.status, "overwritten" in said(done)) == ("changed", bool(words))


def test_an_import_is_refused_before_it_makes_a_stack(bench):
    bench.own(templates.FULL, bench.full)
    for live, words in ((KMS, KEY), (POLICY, "remove statement Readers")):
        bench.live |= live
        assert words in said(bench.run(Calls("known-state").absent()))
    bench.live["GetBucketEncryption"] = {"Error": {"Code": "AccessDenied"}}
    assert "Allow s3:GetEncryptionConfiguration" in said(bench.run(Calls("known-state").absent()))


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_buckets_policy_is_imported_as_it_is_if_the_template_has_one(bench, is_declared):
    bench.live |= POLICY
    content = templates.Template.parse("", bench.full).content
    document = content["Resources"]["StateBucketPolicy"]["Properties"]["PolicyDocument"]
    document["Statement"] += [READERS] * is_declared
    bench.own(templates.FULL, text := json.dumps(content))
    sent, calls = Caught(), Calls("known-state").absent()
    calls.change_set("import", sent, "CREATE_COMPLETE", policy="StateBucketPolicy")
    calls.status("IMPORT_COMPLETE").update(text).status("UPDATE_COMPLETE")
    assert bench.run(calls, overwrite=not is_declared).status == "changed"
    imported = json.loads(sent.value)["Resources"]
    assert [resource["DeletionPolicy"] for resource in imported.values()] == ["Retain"] * 2
    assert imported["StateBucketPolicy"]["Properties"]["PolicyDocument"] == {"Statement": [READERS]}


def test_a_stack_gets_no_policy_over_one_that_it_did_not_make(bench):
    bench.live |= POLICY
    bench.own(templates.FULL, bench.full)
    refused = bench.run(Calls("known-state").found(bench.for_import), overwrite=True)
    assert "policy that its stack did not make" in said(refused)


def test_an_import_has_no_outputs_keeps_its_bucket_and_creates_nothing(bench):
    bench.own(templates.FULL, OWN)
    bench.own(templates.IMPORT, OWN.replace("DeletionPolicy: Retain", ""))
    sent, calls = Caught(), Calls("known-state").absent()
    calls.change_set("import", sent, "CREATE_COMPLETE", bucket="Theirs").status("IMPORT_COMPLETE")
    assert bench.run(calls.update(OWN).status("UPDATE_COMPLETE")).status == "changed"
    imported = json.loads(sent.value)
    assert [*imported] == ["Parameters", "Resources"]
    assert imported["Resources"]["Theirs"]["DeletionPolicy"] == "Retain"

    bench.own(templates.IMPORT, OWN.replace("Resources:", "Resources:\n  Key: {Type: Key}"))
    refusal = said(bench.run(Calls("known-state").absent()))
    assert all(part in refusal for part in ("invalid_template", "bucket-import.yaml", "has Key"))


@pytest.mark.parametrize("by_hand", [[], [READERS]])
def test_a_changed_policy_drops_no_statement_that_no_template_had(bench, by_hand):
    arn = "arn:aws:s3:::known-state"
    ours = {"Sid": "TlsOnly", "Effect": "Deny", "Principal": "*", "Action": "s3:*"}
    ours |= {"Resource": [f"{arn}/*", arn], "Condition": {"Bool": {"aws:SecureTransport": "false"}}}
    bench.live["GetBucketPolicy"] = {"Policy": json.dumps({"Statement": [ours, *by_hand]})}
    bench.own(templates.FULL, bench.full.replace("TlsOnly", "Renamed"))
    outcome = bench.run(Calls("known-state").found(bench.full), dry_run=True)
    assert outcome.status == ("failed" if by_hand else "changed")
    assert ("statement Readers" in said(outcome)) == bool(by_hand)


def test_a_stacks_undeclared_tags_stay(bench):
    calls = Calls("known-state", tags={"by": "hand"}).found(bench.full)
    outcome = bench.run(calls)
    assert (outcome.status, outcome.kept_tags) == ("unchanged", ("by",))
    bench.fleet["known"]["organization"] = {"tags": {"team": "net"}}
    both = [*calls.tags, {"Key": "team", "Value": "net"}]
    assert (
        bench.run(calls.update(bench.full, Tags=both).status("UPDATE_COMPLETE")).action == "update"
    )


def test_the_toggle_skips_all_but_owned_accounts_and_no_answer_stops_a_real_run(bench, monkeypatch):
    with unleash() as service:
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)
        service.is_up = False
        with pytest.raises(Failure, match="Unleash"):
            bench.run()
        service.is_up, service.toggles = True, {"terraform-init": False}
        assert bench.run().status == "skipped"
        calls = Calls("known-state").found(bench.full)
        assert bench.run(calls, settings={"owns": ("known",)}).status == "unchanged"


def test_a_new_or_changed_condition_counts_as_a_removal(bench):
    def only_if(value):
        guarded = OWN.replace("    DeletionPolicy", "    Condition: Wanted\n    DeletionPolicy")
        return f"{guarded}Conditions: {{Wanted: !Equals [a, {value}]}}\n"

    bench.own(templates.FULL, only_if("b"))
    for live in (OWN, only_if("a")):
        assert "bucket_at_risk" in said(bench.run(Calls("known-state").found(live)))
    assert bench.run(Calls("known-state").found(only_if("b"))).status == "unchanged"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Resources: [", "not a valid template"),
        ("a: &a [1]\nb: *a", "no aliases"),
        (OWN.replace("!Ref BucketName", "fixed"), "parameter `BucketName`"),
        ("#" * 60_000, "51,200 bytes"),
        (None, "no file resources/own.yaml"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_or_missing_template_is_not_replaced_by_the_default(bench, text, words):
    if text:
        bench.own("/own.yaml", text)
    with pytest.raises(Failure, match=words):
        bench.run(template="/own.yaml")


def test_a_bucket_name_that_no_stack_can_have_is_refused_at_its_line(bench):
    bench.fleet.files["/aws/known-state.yml"]["bucket"] = "state.example.com"
    assert "invalid_value data/aws/known-state.yml:2" in said(bench.run())


def _as_json(text):
    return json.dumps(yaml.safe_load(text), indent=2)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: f"---\n# Keep me {{}}.\n{text}",
        lambda text: "\ufeff" + text.rstrip().replace("\n", "\r\n"),
        lambda text: "".join(f"  {line}\n" for line in text.splitlines()),
        lambda text: f"{text}terraformState: null\n",
        _as_json,
    ],
)
def test_write_adds_the_settings_and_keeps_the_rest_of_the_file(bench, saved):
    file = bench.folder / ACCOUNT_FILE
    before = saved(file.read_text())
    file.write_bytes(before.encode())
    assert bench.announce(write=True, save=False).files == (STATE_FILE, ACCOUNT_FILE)
    after = file.read_bytes().decode()
    assert set(before.splitlines()) - set(after.splitlines()) <= {"terraformState: null"}
    assert ("\r\n" in before) == ("\n" not in after.replace("\r\n", ""))
    state = ref(STATE_FILE.removeprefix("data"))
    assert yaml.safe_load(after) == bench.fleet["fresh"] | {"terraformState": state}
    written = yaml.safe_load((bench.folder / STATE_FILE).read_text())
    assert (written["bucket"], written["region"]) == ("terraform-fresh", "eu-west-1")
    assert validate(load_inventory(bench.folder)) == ()
    assert bench.announce(write=True, save=False).status == "unchanged"


def test_write_overwrites_nothing_and_needs_a_checkout(bench):
    bench.fleet.files[STATE_FILE.removeprefix("data")] = {"$schema": "/other-1.yml"}
    assert "file_exists" in said(bench.announce(write=True))
    assert "terraformState" not in (bench.folder / ACCOUNT_FILE).read_text()
    bench.fleet.files["/renamed.yml"] = bench.fleet.files.pop(STATE_FILE.removeprefix("data"))
    bench.announce(write=True)
    assert "terraformState" in (bench.folder / ACCOUNT_FILE).read_text()
    (bench.folder / "bundle.json").write_text(bundle_of(bench.folder))
    with pytest.raises(Failure, match="needs a checkout"):
        bench.run(write=True, settings={"inventory": bench.folder / "bundle.json"})


def test_the_inventorys_state_template_gives_a_collection(bench):
    source = (
        "$schema: /app-interface/template-collection-1.yml\n{# why #}\nvariables:\n"
        "  {% for value in [account_name, bucket_name, region] %}\n"
        "  v{{ loop.index }}: {{ value }}\n  {% endfor %}\n"
        "raw: |\n  {% raw %}\n  {{ later }}\n  {% endraw %}\nyoung: {{ timestamp | int > 1e9 }}\n"
    )
    bench.own("/terraform-init/terraform-state.yml.j2", source)
    [file] = bench.announce(write=True).files
    assert file == "data/templating/collections/terraform-init/fresh.yml"
    plain = jinja2.Template(
        source, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    values = {"account_name": "fresh", "bucket_name": "terraform-fresh", "region": "eu-west-1"}
    assert (bench.folder / file).read_text() == plain.render(**values, timestamp=2e9)
    assert bench.announce(write=True, save=False).status == "unchanged"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ bucket }}", "not defined"),
        ("{{ region.__class__.__mro__ }}", "may not use"),
        ("{{ vault('secrets/aws/known', 'key') }}", "looks up a secret"),
        ("name: {{ region }}", "no mapping with a `$schema`"),
    ],
)
def test_a_bad_state_template_fails_before_aws_is_asked(bench, source, words):
    bench.own("/terraform-init/terraform-state.yml.j2", source)
    assert words in said(bench.run(only=("fresh",), write=True))


def test_a_new_account_gets_its_bucket_and_one_merge_request(bench, forge):
    for number in range(101):
        forge.propose("feature", f"Other work {number}", "")
    calls = Calls("terraform-fresh", "eu-west-1").absent()
    calls.change_set("create", ANY, "CREATE_COMPLETE").status("CREATE_COMPLETE")
    outcome = bench.run(calls, only=("fresh",))
    [request] = forge.proposals[101:]
    assert (outcome.settings, outcome.merge_request[-4:]) == ("opened", "/102")
    assert (request["title"], request["target"]) == (TITLE, DEFAULT_BRANCH)
    assert request["labels"] == ["terraform-init"]
    assert request["body"].endswith(f"{MARKER}\n\n* tf_init_version: 1.0.0\n* account: fresh\n")
    proposed, base = forge.files_of(request["branch"]), forge.files_of(DEFAULT_BRANCH)
    assert {f for f in proposed if proposed[f] != base.get(f)} == {ACCOUNT_FILE, STATE_FILE}
    assert proposed[ACCOUNT_FILE].startswith(base[ACCOUNT_FILE])

    request["title"] = "Retitled by a reviewer"
    assert (bench.announce().settings, bench.announce().status) == ("waiting", "unchanged")
    request["is_open"], forge.branches[DEFAULT_BRANCH] = False, forge.branches[request["branch"]]
    assert bench.announce().settings == "merged"
    assert len(forge.proposals) == 102


def test_bad_requests_of_ours_are_closed_and_replaced_and_no_one_elses(bench, forge):
    body, label = f"{MARKER}\n* tf_init_version: 1.0.0\n* account: fresh", ["terraform-init"]
    bad = [
        forge.propose("TerraformInit-000001", TITLE, body, label, conflict=True),
        forge.propose("TerraformInit-000002", TITLE, body.replace("1.0.0", "0.9"), label),
        forge.propose("TerraformInit-000003", TITLE, "edited", label),
    ]
    others = [
        forge.propose("my-work", "Mine", "", label),
        forge.propose("TerraformInit-000004", "A fork's", "", label, is_fork=True),
    ]
    assert bench.announce().settings == "opened"
    assert forge.open_proposals() == [*others, forge.proposals[-1]]
    assert all(len(request["notes"]) == 1 for request in bad)
    assert [r["branch"] in forge.branches for r in (*bad, *others)] == [False] * 3 + [True] * 2


def test_a_refused_request_leaves_no_branch(bench, forge):
    forge.refuses_proposals = True
    assert "forge_failed" in said(bench.announce())
    assert list(forge.branches) == [DEFAULT_BRANCH]


@pytest.mark.parametrize("toggle", [None, False, True])
@pytest.mark.parametrize("forge", [repositories.GitLab], indirect=True)
def test_auto_merge_needs_its_toggle(bench, forge, toggle, monkeypatch):
    with unleash() as service:
        if toggle is not None:
            service.toggles["terraform-init-allow-auto-merge-mrs"] = toggle
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)
        bench.announce()
    assert ("bot/automerge" in forge.proposals[0]["labels"]) == bool(toggle)


def test_a_repository_that_only_the_inventory_names_gets_no_token(bench, forge):
    with forges.running(repositories.GitLab()) as other:
        url = f"{other.url}/sre/inventory"
        bench.fleet.files["/settings.yml"] = {"$schema": SETTINGS, "repoUrl": url}
        assert "no_forge_token data/settings.yml:2" in said(bench.announce())
    assert (other.requests, forge.proposals) == ([], [])
