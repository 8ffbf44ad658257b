"""The same peerings for OpenTofu: a configuration per infra account, a provider per identity."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.fleets import Peering
from moorings.contract.aws import AWS
from tests.support.rig import Rig
from tests.support.tofu import OPENTOFU, plugin_folder, provider_source


class Tofu:
    def __init__(self, rig: Rig, peerings: Sequence[Peering], parallel: int) -> None:
        self.accounts = sorted({peering.account for peering in peerings})
        self._rig, self._parallel = rig, parallel
        self._folder = rig.sandbox.folder / "tofu"
        self._tofu = OPENTOFU.path()
        self.write(peerings)
        self._each(self.accounts, "init", f"-plugin-dir={plugin_folder()}")

    def write(self, peerings: Sequence[Peering]) -> None:
        for account in self.accounts:
            (self._folder / account).mkdir(parents=True, exist_ok=True)
            own = [peering for peering in peerings if peering.account == account]
            (self._folder / account / "main.tf.json").write_text(
                json.dumps(self._config(account, own))
            )

    def plan(self, accounts: Sequence[str], *, changed: Sequence[str] = ()) -> None:
        codes = self._each(
            accounts,
            "plan",
            "-detailed-exitcode",
            "-out=plan",
            f"-parallelism={AWS.parallel_steps}",
        )
        assert codes == [2 * (account in changed) for account in accounts], codes

    def plan_and_apply(self, only: Sequence[str] = ()) -> None:
        accounts = only or self.accounts
        self.plan(accounts, changed=accounts)
        self._each(accounts, "apply", f"-parallelism={AWS.parallel_steps}", "plan")

    def state_file(self, account: str) -> Path:
        return self._folder / account / "terraform.tfstate"

    def _each(self, accounts: Sequence[str], *arguments: str) -> list[int]:
        def run(account: str) -> int:
            keys = {
                name.upper(): value for name, value in self._rig.sandbox.built.keys[account].items()
            }
            done = subprocess.run(
                [self._tofu, *arguments],
                cwd=self._folder / account,
                env=self._rig.env | keys,
                capture_output=True,
                text=True,
            )
            assert done.returncode in (0, 2), done.stderr
            return done.returncode

        with ThreadPoolExecutor(self._parallel) as pool:
            return list(pool.map(run, accounts))

    def _config(self, account: str, peerings: Sequence[Peering]) -> dict[str, Any]:
        fleet, ids = self._rig.fleet, self._rig.cloud.ids
        providers: dict[str, Any] = {}
        resources: dict[str, dict[str, Any]] = defaultdict(dict)

        def placed(vpc_name: str) -> dict[str, str]:
            vpc = fleet.world["vpcs"][vpc_name]
            role = (
                {}
                if vpc["account"] == account
                else {"assume_role": {"role_arn": fleet.role(vpc_name)}}
            )
            providers[vpc["account"]] = {"alias": vpc["account"], "region": "us-east-1", **role}
            return {"provider": f"aws.{vpc['account']}", "region": vpc["region"]}

        for peering in peerings:
            near, far = (
                fleet.world["vpcs"][name] for name in (peering.requester, peering.accepter)
            )
            suffix = f"_{account}-{ids[f'vpc:{peering.accepter}']}" if peering.is_mesh else ""
            tags = {
                "Name": peering.name + suffix,
                "app": "app-sre-infra",
                "managed_by_integration": "terraform_vpc_peerings",
            }
            resources["aws_vpc_peering_connection"][peering.name] = placed(peering.requester) | {
                "vpc_id": ids[f"vpc:{peering.requester}"],
                "peer_vpc_id": ids[f"vpc:{peering.accepter}"],
                "peer_owner_id": fleet.uid(far["account"]),
                "peer_region": far["region"],
                "auto_accept": False,
                "tags": tags,
            }
            resources["aws_vpc_peering_connection_accepter"][peering.name] = placed(
                peering.accepter
            ) | {
                "vpc_peering_connection_id": f"${{aws_vpc_peering_connection.{peering.name}.id}}",
                "auto_accept": True,
                "tags": tags,
            }
            accepted = f"${{aws_vpc_peering_connection_accepter.{peering.name}.id}}"
            for name, own, other in ((peering.requester, near, far), (peering.accepter, far, near)):
                for table in own["route_tables"]:
                    resources["aws_route"][f"{peering.name}-{table}"] = placed(name) | {
                        "route_table_id": ids[f"route_table:{table}"],
                        "destination_cidr_block": other["cidr"],
                        "vpc_peering_connection_id": accepted,
                    }
        return {
            "terraform": {"required_providers": {"aws": {"source": provider_source()}}},
            "provider": {"aws": list(providers.values())},
            "resource": resources,
        }
