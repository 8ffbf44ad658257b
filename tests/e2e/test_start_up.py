"""A preview without changes loads and builds only what its reads need."""

import json
import sys
from collections import Counter

# Not `rig.run`: a fork has imported everything already.
WATCHED = """
import atexit, json, sys
import botocore.loaders, botocore.session

built = []

def note(owner, method, name):
    original = getattr(owner, method)
    def noted(self, *arguments, **named):
        built.append(name(*arguments, **named))
        return original(self, *arguments, **named)
    setattr(owner, method, noted)

note(botocore.session.Session, "__init__", lambda *_, **__: "session")
note(botocore.session.Session, "create_client", lambda kind, region, **_: f"{kind} {region}")
note(botocore.loaders.JSONFileLoader, "load_file", lambda path: f"file {path}")
sys.addaudithook(lambda event, details: event == "subprocess.Popen" and built.append(details[0]))
atexit.register(lambda: print(json.dumps([built, [*sys.modules]])))
import moorings.__main__
"""
UNWANTED = {
    *("pulumi", "pulumi_aws", "pulumi_cloudflare", "grpc", "google.protobuf", "boto3", "httpx"),
    *("kubernetes", "jinja2", "github", "gitlab", "UnleashClient", "prometheus_client"),
    *("rich.progress", "pygments", "moorings.reachability", "moorings.topology"),
    *("moorings.service", "moorings.sandbox", "moorings.integrations.aws_resources.kinds"),
}


def test_a_quiet_preview_builds_one_client_per_service_and_region(standing):
    arguments = ("-c", WATCHED, "preview", "--detailed-exitcode")
    result = standing.finish(standing.start(*arguments, program=sys.executable))
    built, modules = json.loads(result.out.splitlines()[-1])
    assert UNWANTED.intersection(modules) == set()

    calls = standing.cloud.calls()
    clients = {f"{call['service']} {call['region']}" for call in calls}
    # Several accounts share a client.
    assert len({(call["service"], call["region"], call["account"]) for call in calls}) > len(
        clients
    )
    files = {name for name in built if name.startswith("file ")}
    assert files
    assert Counter(built) == Counter({"session", *clients, *files})
