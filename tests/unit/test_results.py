"""What an apply of several rounds reports of each change."""

from types import SimpleNamespace

import pytest

from moorings.contract.keys import ResourceKey
from moorings.contract.names import urn
from moorings.engine.planning.results import NOT_DONE, with_holders
from moorings.integrations.aws_resources.kinds.s3_types import BUCKET, BUCKET_POLICY
from tests.support.namespaces import Shop, bucket_policy


@pytest.mark.parametrize(
    ("op", "of_bucket", "expected"),
    [("delete", None, None), ("delete", NOT_DONE, NOT_DONE), ("update", None, NOT_DONE)],
)
def test_a_setting_is_gone_once_a_later_round_deletes_its_bucket(desk, op, of_bucket, expected):
    desk.apply(Shop().add("s3", "logs", bucket_policy=bucket_policy("logs")))
    bucket, setting = ResourceKey(BUCKET, "logs"), ResourceKey(BUCKET_POLICY, "logs")
    tie = {"deletedWith": urn(desk.state.name, *bucket)}
    raws = desk.state.raw_resources
    state = desk.state.edited([raw | tie if raw["type"] == BUCKET_POLICY else raw for raw in raws])
    changes = [SimpleNamespace(key=bucket, op=op), SimpleNamespace(key=setting, op="delete")]
    found = with_holders({bucket: of_bucket, setting: NOT_DONE}, changes, state)
    assert found == {bucket: of_bucket, setting: expected}
