"""Where stacks live: Pulumi Cloud, a self-managed URL, or each account's own bucket."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from moorings.clients.aws_keys import KeySource
from moorings.clients.store import BucketStore, BucketUrl, FolderStore, Store, folder_of
from moorings.context import Context
from moorings.contract.names import BUCKET_PREFIX, PROJECT
from moorings.inventory.identity import Identity, Login
from moorings.inventory.models import Account, TerraformState
from moorings.problems import Failure
from moorings.settings import ACCOUNT_BUCKET
from moorings.support.redaction import conceal

PULUMI_CLOUD = "pulumi-cloud"

_CLOUD_URL = "https://api.pulumi.com"
_STATE_PROFILE = "moorings-state"
# Pulumi would rewrite an `.attrs` file in place with each state, and cannot open a stack whose file
# a kill has left empty.
_WITHOUT_ATTRS = {"metadata": "skip"}
_CHOICES = (
    f"Set `backend` to `{PULUMI_CLOUD}` (with `org`), to a URL such as s3://bucket/prefix or "
    f"file:///folder, or to `{ACCOUNT_BUCKET}`; or run `pulumi login`."
)


@dataclass(frozen=True)
class Backend:
    url: str
    """As Pulumi gets it."""
    org: str | None = None
    """Set for Pulumi Cloud only."""
    store: Store | None = field(default=None, compare=False)
    """Direct access to a folder or an S3 bucket."""
    profiles: dict[str, KeySource] = field(default_factory=dict, compare=False)
    login: Login | None = None
    """Whose bucket it is."""

    @property
    def label(self) -> str:
        """Returns the URL without its parameters and password."""
        scheme, _, rest = self.url.partition("?")[0].partition("://")
        host, slash, path = rest.partition("/")
        return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"

    def qualified(self, stack: str) -> str:
        return f"{self.org}/{PROJECT}/{stack}" if self.org else stack

    def console_url(self, stack: str, version: int | None = None) -> str | None:
        """Returns the address of a stack or an update in Pulumi Cloud, by the CLI's own rule."""
        parts = urlsplit(self.label)
        beside_api = f"app.{parts.netloc[4:]}" if parts.netloc.startswith("api.") else None
        host = os.environ.get("PULUMI_CONSOLE_DOMAIN") or beside_api
        if not (self.org and host):
            return None
        update = f"/updates/{version}" if version else ""
        return f"{parts.scheme}://{host}/{self.qualified(stack)}{update}"

    def is_untouched(self) -> bool:
        """Returns True if Pulumi has never used the backend. Any command would write a file."""
        return self.store is not None and not self.store.keys(".pulumi/stacks/")


def shared_backend(context: Context) -> Backend | None:
    """Returns the one backend of all stacks, or None if each account has its own."""
    settings = context.settings
    url = settings.backend or _current_login()
    if url == ACCOUNT_BUCKET:
        return None
    if url == PULUMI_CLOUD or url.startswith(("https://", "http://")):
        if not settings.org:
            # Left to Pulumi's default, two people could each get a stack of their own.
            remedy = "Set `org` to the organization that holds the stacks."
            raise Failure.of("no_backend", "Pulumi Cloud needs an organization", remedy)
        conceal(os.environ.get("PULUMI_ACCESS_TOKEN"))
        return Backend(_CLOUD_URL if url == PULUMI_CLOUD else url, settings.org)
    if url.startswith("file://"):
        folder = folder_of(url)
        parameters = _WITHOUT_ATTRS | dict(parse_qsl(url.partition("?")[2]))
        return Backend(f"file://{folder}?{urlencode(parameters)}", store=FolderStore(folder))
    if url.startswith("s3://"):
        bucket = BucketUrl.parse(url)
        return _bucket(context, bucket, context.aws.ambient_keys(bucket.parameters.get("profile")))
    if "://" not in url:
        raise Failure.of("no_backend", f"`{url}` is not a backend", _CHOICES)
    conceal(urlsplit(url).password)
    return Backend(url)


def account_backend(context: Context, account: Account) -> Backend | None:
    """Returns the account's own state bucket, if it names one."""
    if account.terraform_state is None:
        return None
    state = context.inventory.get(account.terraform_state, TerraformState)
    if state.bucket is None:
        return None
    login, region = Login.of(account), state.region or account.resources_default_region
    context.aws.require_state_bucket(login, state.bucket, region, state.at("bucket"))
    return bucket_backend(context, login, state.bucket, region)


def bucket_backend(context: Context, login: Login, bucket: str, region: str) -> Backend:
    url = BucketUrl(bucket, f"{BUCKET_PREFIX}/", {"region": region})
    return _bucket(context, url, context.aws.keys(Identity(login=login)), login)


def _bucket(
    context: Context, url: BucketUrl, keys: KeySource, login: Login | None = None
) -> Backend:
    parameters = url.parameters | {"region": url.region(context.aws), "profile": _STATE_PROFILE}
    if "endpoint" not in parameters:
        # Only this SDK honours AWS_ENDPOINT_URL. A URL with an endpoint is tuned already.
        parameters.setdefault("awssdk", "v2")
    owner = f"account {login.account}" if login else "the standard AWS chain"
    return Backend(
        f"s3://{url.bucket}/{url.prefix}".rstrip("/") + f"?{urlencode(parameters, safe=':/')}",
        store=BucketStore(context.aws, url, keys, owner),
        profiles={_STATE_PROFILE: keys},
        login=login,
    )


def _current_login() -> str:
    if url := os.environ.get("PULUMI_BACKEND_URL"):
        return url
    home = os.environ.get("PULUMI_CREDENTIALS_PATH") or os.environ.get("PULUMI_HOME")
    try:
        credentials = json.loads(
            (Path(home or Path.home() / ".pulumi") / "credentials.json").read_text()
        )
    except (OSError, ValueError):
        credentials = {}
    if current := credentials.get("current"):
        return str(current)
    if os.environ.get("PULUMI_ACCESS_TOKEN"):
        return PULUMI_CLOUD
    raise Failure.of("no_backend", "no backend is set, and Pulumi is not logged in", _CHOICES)
