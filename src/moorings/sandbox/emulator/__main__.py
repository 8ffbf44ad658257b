"""`python -m moorings.sandbox.emulator WORLD REPORT` serves until it is killed."""

import functools
import logging
import os
import sys
import threading
from pathlib import Path
from wsgiref.types import WSGIApplication

# Read when moto is imported. The images cost a second for each account and region.
os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"

from moto import backends
from moto.core import responses
from moto.moto_server.werkzeug_app import DomainDispatcherApplication
from werkzeug.serving import make_server

from moorings.sandbox.emulator.authority import Authority
from moorings.sandbox.emulator.balancers import complete_balancers
from moorings.sandbox.emulator.bucket_owners import check_bucket_owners
from moorings.sandbox.emulator.buckets import complete_buckets
from moorings.sandbox.emulator.build import Builder
from moorings.sandbox.emulator.caches import complete_caches
from moorings.sandbox.emulator.certificates import complete_certificates
from moorings.sandbox.emulator.cloudfront import complete_cloudfront
from moorings.sandbox.emulator.corrections import correct_moto
from moorings.sandbox.emulator.databases import complete_databases
from moorings.sandbox.emulator.deletions import complete_deletions
from moorings.sandbox.emulator.domains import complete_domains
from moorings.sandbox.emulator.gateway import Gateway
from moorings.sandbox.emulator.iam import complete_iam
from moorings.sandbox.emulator.kafka import complete_kafka
from moorings.sandbox.emulator.ocm import ocm_app
from moorings.sandbox.emulator.on_first_use import completed_app
from moorings.sandbox.emulator.queues import complete_queues
from moorings.sandbox.emulator.scaling import complete_scaling
from moorings.sandbox.emulator.streams import complete_streams
from moorings.sandbox.emulator.tokens import complete_tokens
from moorings.sandbox.emulator.zones import complete_zones
from moorings.sandbox.services import LOOPBACK
from moorings.sandbox.world import Built, read_world


def _serve(app: WSGIApplication) -> str:
    server = make_server(LOOPBACK, 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{LOOPBACK}:{server.port}"


def _remember_lookups() -> None:
    """For every request, moto would list its own folder and the methods of a class anew."""
    modules = tuple(backends.list_of_moto_modules())
    vars(backends)["list_of_moto_modules"] = lambda: modules
    methods = vars(responses)["method_names_from_class"]
    vars(responses)["method_names_from_class"] = functools.cache(methods)


def main(world_file: Path, report: Path) -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    world = read_world(world_file)
    _remember_lookups()
    correct_moto({vpc.region for vpc in world.vpcs.values()})
    check_bucket_owners()
    complete_balancers()
    complete_buckets()
    complete_caches()
    complete_certificates()
    complete_cloudfront()
    complete_databases()
    complete_deletions()
    complete_domains()
    complete_iam()
    complete_kafka()
    complete_queues()
    complete_scaling()
    complete_streams()
    complete_tokens()
    complete_zones()
    authority = Authority(world)
    authority.watch_sessions()
    gateway = Gateway(authority)
    aws_url = _serve(gateway.around(DomainDispatcherApplication(completed_app)))
    ocm_url = _serve(gateway.around(ocm_app(world.ocm), service="ocm"))
    builder = Builder(aws_url)
    builder.build(world)
    gateway.calls.clear()
    built = Built(aws_url=aws_url, ocm_url=ocm_url, ids=builder.ids, keys=builder.keys)
    partial = report.with_suffix(".partial")
    partial.write_text(built.model_dump_json())
    partial.rename(report)
    threading.Event().wait()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
