"""AWS credentials and clients. Keys are verified to be the account's before they are used."""

import contextlib
import os
import ssl
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC
from functools import cache, cached_property, partial
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.credentials import (
    CredentialProvider,
    CredentialResolver,
    Credentials,
    ReadOnlyCredentials,
)
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    CredentialRetrievalError,
    ProfileNotFound,
)
from botocore.loaders import Loader, create_loader

from moorings.clients.allowed import (
    LISTING_IS_WHOLE,
    NOT_ALLOWED,
    is_listed,
    require_allowed_bucket,
)
from moorings.clients.aws_keys import Keys, KeySource, renewed
from moorings.clients.read_only_roles import ReadOnlyRoles
from moorings.clients.secrets import Secrets
from moorings.clients.tls import loading_once
from moorings.inventory.access import SecretRef
from moorings.inventory.identity import JOB_AUDIENCE, Identity, Login, session_name, uses_fips
from moorings.problems import Denied, Failure, Origin, explained, ignoring
from moorings.settings import read_only
from moorings.settings.model import AwsLogin, ReadOnlyLogin, Settings
from moorings.support.concurrency import LOOKUP_THREADS, Once
from moorings.support.redaction import conceal, scrub

USER_AGENT = "app/moorings"
"""It is in each call's user agent, by which `drift --who` knows our own writes."""

_AS_JOB = "sts:AssumeRoleWithWebIdentity"
_FIRST_REGIONS = {"aws-us-gov": "us-gov-west-1", "aws-cn": "cn-north-1"}
_DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "403")
_LOADING = "loading credentials"
_BAD_KEYS = ("InvalidClientTokenId", "AuthFailure", "SignatureDoesNotMatch", "ExpiredToken")


def stored_keys(secrets: Secrets, path: str, version: int | None) -> Keys:
    key_id, secret, token = (
        SecretRef(path.strip("/"), name, version)
        for name in ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    )
    return Keys(
        secrets.login("aws", key_id), secrets.login("aws", secret), secrets.of_login("aws", token)
    )


@contextlib.contextmanager
def calling(action: str, who: object, region: str | None = None) -> Iterator[None]:
    """Turns botocore's errors, once its retries are spent, into a Failure."""
    where = f" in {region}" if region else ""
    try:
        yield
    except (ClientError, BotoCoreError) as error:
        cause, code, remedy = str(error), "aws_failed", "Check AWS's status, then run again."
        kind = Failure
        if action == _LOADING or isinstance(error, ProfileNotFound):
            remedy = (
                "Check the profile's name, in AWS_PROFILE or moorings.toml, "
                "and that its login has not expired."
            )
        if isinstance(error, ClientError):
            details = error.response.get("Error", {})
            cause = f"{details.get('Code')}: {details.get('Message')}"
            if details.get("Code") in _BAD_KEYS:
                code, remedy = "keys_refused", "Check that the account's keys are current."
            elif details.get("Code") == "RequestExpired":
                remedy = "Check this machine's clock, and that the keys have not expired."
            elif action == _AS_JOB:
                remedy = "Check that the role trusts the forge, this project and this kind of job."
            elif details.get("Code") in _DENIED and action == "sts:AssumeRole":
                code, remedy = "role_refused", "Check that the role exists and trusts these keys."
            elif details.get("Code") in _DENIED:
                kind, remedy = Denied, f"Allow {action} for this identity."
        message = scrub(f"{action}{where} as {who} failed: {cause}")
        raise kind.of(code, message, remedy) from error


_ACTING: ContextVar[KeySource] = ContextVar("keys")


class _ActingCredentials(Credentials, CredentialProvider):
    """Signs with the keys of the enclosing `Aws.acting`, so that identities can share a client.

    An EC2 client costs more to build than a fleet's quiet run spends on its calls.
    """

    METHOD = "moorings"

    def __init__(self) -> None:
        Credentials.__init__(self, "", "", method=self.METHOD)

    def load(self) -> Credentials:
        return self

    def get_frozen_credentials(self) -> ReadOnlyCredentials:
        keys = _ACTING.get().current()
        return ReadOnlyCredentials(keys.key_id, keys.secret, keys.token)


@cache
def _service_models() -> Loader:
    """Returns the process's one loader, so that `watch` parses botocore's models only once."""
    return create_loader(os.environ.get("AWS_DATA_PATH"))


def _new_session(profile: str | None = None) -> botocore.session.Session:
    session = botocore.session.Session(profile=profile)
    # Keys from the global endpoint of STS are not valid in opt-in regions.
    session.set_config_variable("sts_regional_endpoints", "regional")
    return session


def _ambient_credentials(profile: str | None) -> Credentials:
    with calling(_LOADING, _chain_in_words(profile)):
        session = _new_session(profile)
        if not session.get_config_variable("region"):
            # Without one, a profile's role would still be assumed at the global endpoint.
            session.set_config_variable("region", os.environ.get("AWS_REGION") or "us-east-1")
        return session.get_credentials() or Credentials("", "")


def _chain_in_words(profile: str | None) -> str:
    return f"profile {profile}" if profile else "the standard AWS chain"


class Aws:
    def __init__(self, settings: Settings, secrets: Secrets, roles: ReadOnlyRoles) -> None:
        self._settings = settings
        self._secrets = secrets
        self._roles = roles
        self._callers: dict[Login, str] = {}
        """The ARN that each login's keys belong to."""
        self._chain: Once[str | None, Credentials] = Once(_ambient_credentials)
        self._ambient: Once[str | None, KeySource] = Once(self._ambient_source)
        # Sessions are not thread-safe; the clients that they make are.
        self._lock = threading.Lock()
        self._tls: ssl.SSLContext | None = None
        self.keys: Once[Identity, KeySource] = Once(self._verified_keys)
        """Returns working keys that are verified to be of the identity's account, or fails."""
        self._client: Once[str, str, str | None, Any] = Once(self._connect)
        self._bucket_status: Once[Login, str, str, int] = Once(self.bucket_status)

    def require_state_bucket(
        self, login: Login, bucket: str, region: str, origin: Origin | None = None
    ) -> None:
        """Fails unless the account owns the bucket, or the settings or its secret name it.

        A state gets secrets, and decides which plugins run and where they call.
        """
        require_allowed_bucket(self._settings, bucket, origin)
        if is_listed(self._settings, f"s3://{bucket}"):
            return
        # A bucket that does not exist is nobody's, and `state-buckets` may be about to make it.
        if self._bucket_status(login, bucket, region) != 403:
            return
        _, path, version = self._source(login)
        remedy = "Correct its name, or give the keys s3:ListBucket. If it is another account's, "
        if path:
            named = self._secrets.of_login("aws", SecretRef(path.strip("/"), "bucket", version))
            if named == bucket:
                return
            remedy += f"store its name as `bucket` in the secret {path}, or "
        raise Failure.of(
            NOT_ALLOWED,
            f"S3 does not confirm that the state bucket {bucket} is account {login.account}'s own",
            f"{remedy}add s3://{bucket} to allowed_hosts. {LISTING_IS_WHOLE}",
            origin,
        )

    def bucket_status(self, login: Login, bucket: str, region: str) -> int:
        """Returns 200 if the account owns the bucket, 404 if it is absent, 403 if S3 won't say."""
        with self.client(Identity(login=login), "s3:ListBucket", region) as s3:
            try:
                s3.head_bucket(Bucket=bucket, ExpectedBucketOwner=login.uid)
            except ClientError as error:
                status = int(error.response["ResponseMetadata"]["HTTPStatusCode"])
                if status not in (403, 404):
                    raise
                return status
        return 200

    @contextlib.contextmanager
    def client(self, identity: Identity, action: str, region: str) -> Iterator[Any]:
        """Yields a client for one `service:Action`, whose errors become a Failure that names it."""
        keys, service = self.keys(identity), action.partition(":")[0]
        with calling(action, identity, region), self.acting(keys, service, region) as client:
            yield client

    def ambient_keys(self, profile: str | None = None) -> KeySource:
        """Returns keys from the standard AWS chain, or from one of the user's profiles."""
        return self._ambient(profile)

    def account_id_of(self, login: Login) -> str:
        """Returns the id of the account that the login's keys belong to, whatever its uid says."""
        return str(self._caller(login, self._own_keys(login))["Account"])

    def may_assume(self, login: Login, role: str) -> bool:
        """Returns whether the login's keys can assume this very role, even in a read-only run."""
        with ignoring("role_refused"):
            self._assume(role, self.keys(Identity(login=login)), login)
            return True
        return False

    def role_of(self, identity: Identity) -> str | None:
        """Returns the role that is assumed for the identity. A read-only run takes another."""
        if not (identity.role and self._settings.is_read_only):
            return identity.role
        self.keys(Identity(login=identity.login))
        return self._roles.in_place_of(identity.role, self._callers[identity.login])

    def _ambient_source(self, profile: str | None) -> KeySource:
        if profile is None and (role := self._settings.aws_job_role):
            return renewed(partial(self._as_job, role))
        return renewed(partial(self._from_chain, profile))

    def _as_job(self, role: str) -> Keys:
        """Assumes a role with the CI job's ID token."""
        from moorings.clients.id_tokens import NO_ID_TOKEN, ON_GITHUB, github_id_token

        given = self._settings.aws_jwt
        token = given.get_secret_value() if given else github_id_token(self._settings, JOB_AUDIENCE)
        if not token:
            message = f"there is no ID token with which to assume {role}"
            raise Failure.of(NO_ID_TOKEN, message, f"Set MOORINGS_AWS_JWT. {ON_GITHUB}")
        conceal(token)
        region = _FIRST_REGIONS.get(role.split(":")[1], "us-east-1")
        with (
            calling(_AS_JOB, f"this job on {role}"),
            self.acting(Keys("", ""), "sts", region) as sts,
        ):
            return _keys_in(
                sts.assume_role_with_web_identity(
                    RoleArn=role, RoleSessionName=session_name(role), WebIdentityToken=token
                )
            )

    def _from_chain(self, profile: str | None) -> Keys:
        who, credentials = _chain_in_words(profile), self._chain(profile)
        with calling(_LOADING, who):
            try:
                frozen = credentials.get_frozen_credentials()
            except RuntimeError as error:
                # This is how botocore says that a source gave keys which have expired.
                raise CredentialRetrievalError(provider=who, error_msg=error) from error
        if not (frozen.access_key and frozen.secret_key):
            remedy = (
                "Log in to AWS and set AWS_PROFILE, or set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or name a profile under [aws_accounts] in moorings.toml."
            )
            raise Failure.of("no_credentials", f"{who} gives no credentials", remedy)
        # botocore has no public way to tell when keys end.
        expires = getattr(credentials, "_expiry_time", None)
        return Keys(
            frozen.access_key, frozen.secret_key, frozen.token, expires and expires.astimezone(UTC)
        )

    @property
    def ambient_region(self) -> str | None:
        with calling("loading the AWS configuration", "this user"):
            return os.environ.get("AWS_REGION") or self._session.get_config_variable("region")

    @contextlib.contextmanager
    def acting(
        self, keys: KeySource, service: str, region: str, endpoint: str | None = None
    ) -> Iterator[Any]:
        """Yields a client that signs with `keys`, in this thread and inside this block only."""
        token = _ACTING.set(keys)
        try:
            yield self._client(service, region, endpoint)
        finally:
            _ACTING.reset(token)

    def _connect(self, service: str, region: str, endpoint: str | None) -> Any:
        config = Config(
            retries={"mode": "standard", "total_max_attempts": self._settings.attempts},
            connect_timeout=self._settings.timeout,
            read_timeout=self._settings.timeout,
            user_agent_extra=USER_AGENT,
            max_pool_connections=2 * LOOKUP_THREADS,
            use_fips_endpoint=True if uses_fips(region) and not endpoint else None,
        )
        with self._lock:
            client = self._session.create_client(
                service, region, endpoint_url=endpoint, config=config
            )
            self._share_tls(client)
        return client

    def _share_tls(self, client: Any) -> None:
        """Gives the client the first one's TLS context. A session has only one CA bundle."""
        # botocore has no public way to it. If it moves, a client works as well with its own.
        with contextlib.suppress(AttributeError, KeyError):
            pools = client._endpoint.http_session._manager.connection_pool_kw
            self._tls = pools["ssl_context"] = self._tls or loading_once(pools["ssl_context"])

    @cached_property
    def _session(self) -> botocore.session.Session:
        session = _new_session()
        session.register_component("data_loader", _service_models())
        session.register_component(
            "credential_provider", CredentialResolver([_ActingCredentials()])
        )
        return session

    def _verified_keys(self, identity: Identity) -> KeySource:
        login = identity.login
        if not (identity.role and (role := self.role_of(identity))):
            return renewed(partial(self._verified_own_keys, login))
        own = self.keys(Identity(login=login))
        try:
            return renewed(partial(self._assume, role, own, login))
        except Failure as failure:
            raise self._roles.with_advice(failure, identity.role, self._callers[login]) from None

    def _verified_own_keys(self, login: Login) -> Keys:
        with read_only.naming_the_setting(self._settings, login.account):
            keys = self._own_keys(login)
            caller = self._caller(login, keys)
        found, self._callers[login] = caller["Account"], caller["Arn"]
        if found != login.uid:
            # With these keys every resource would look deleted, and a refresh would forget it.
            raise Failure.of(
                "wrong_account",
                f"the keys of account {login.account} belong to {found}, not to uid {login.uid}",
                f"Correct the uid, or {self._source_of_keys(login)}.",
            )
        return keys

    def _caller(self, login: Login, keys: Keys) -> Any:
        with (
            calling("sts:GetCallerIdentity", Identity(login=login)),
            self.acting(keys, "sts", login.region) as sts,
        ):
            return sts.get_caller_identity()

    def _source_of_keys(self, login: Login) -> str:
        if where := "read_only_logins" if self._settings.is_read_only else login.secret_path:
            return f"the keys in {where}"
        table = f"[aws_accounts.{login.account}] in moorings.toml"
        if login.account in self._settings.aws_accounts:
            return f"the profile or role under {table}"
        return f"name a profile under {table}: these keys are from the standard AWS chain"

    def _source(self, login: Login) -> tuple[AwsLogin | ReadOnlyLogin, str | None, int | None]:
        """Returns the login's profile and role, and the path and version of its secret."""
        if self._settings.is_read_only:
            named = read_only.login_for(self._settings, login)
            return named, named.secret, None
        if login.secret_path is None:
            return self._settings.aws_accounts.get(login.account, AwsLogin()), None, None
        return AwsLogin(), login.secret_path, login.secret_version

    def _own_keys(self, login: Login) -> Keys:
        named, path, version = self._source(login)
        if path:
            with explained(f"reading the keys of account {login.account}"):
                keys: KeySource = stored_keys(self._secrets, path, version)
        else:
            keys = self.ambient_keys(named.profile)
        return self._assume(named.role, keys, login) if named.role else keys.current()

    def _assume(self, role: str, keys: KeySource, login: Login) -> Keys:
        who = f"account {login.account} on {role}"
        with calling("sts:AssumeRole", who), self.acting(keys, "sts", login.sts_region) as sts:
            return _keys_in(sts.assume_role(RoleArn=role, RoleSessionName=session_name(role)))


def _keys_in(reply: Any) -> Keys:
    given = reply["Credentials"]
    return Keys(
        given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"], given["Expiration"]
    )
