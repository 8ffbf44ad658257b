"""The arguments of a REST API in API Gateway, and of its methods and integrations."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from moorings.integrations.aws_resources.arguments import SET_BY_MOORINGS, Arguments, Many, One
from moorings.inventory.forms import AlsoAs
from moorings.inventory.values import Exact, Tags, matching

_PLACE = ("rest_api_id", "resource_id")


def _ours(*keys: str) -> dict[str, str]:
    return dict.fromkeys(keys, SET_BY_MOORINGS)


class ApiArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = _ours("name", "endpoint_configuration", "policy", "body")

    api_key_source: Literal["HEADER", "AUTHORIZER"] | None = None
    """Where a request's API key comes from."""
    binary_media_types: Many[str] | None = None
    """The media types that are not treated as text."""
    description: str | None = None
    """The description in the console."""
    disable_execute_api_endpoint: bool | None = None
    """Whether only the custom domain reaches the API."""
    minimum_compression_size: (
        Annotated[str, matching(r"-1|\d{1,8}", "a size", "Write a number of bytes, or -1.")] | None
    ) = None
    """The size in bytes from which answers are compressed."""
    tags: Tags | None = None
    """Tags beside the account's."""


class AuthorizerArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = _ours("name", "rest_api_id", "provider_arns")

    type: Literal["COGNITO_USER_POOLS"]
    """The only type that checks a token against the pool."""
    authorizer_credentials: str | None = None
    """The role with which API Gateway calls the authorizer."""
    authorizer_result_ttl_in_seconds: int | None = None
    """How long a verdict is cached, up to 3600."""
    identity_source: str | None = None
    """Where the token is, such as `method.request.header.Authorization`."""
    identity_validation_expression: str | None = None
    """A pattern that the token's audience must match."""


class MethodArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = _ours(*_PLACE, "authorizer_id")

    http_method: Literal["ANY", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"]
    """The verb that it answers."""
    authorization: Literal["NONE", "AWS_IAM", "COGNITO_USER_POOLS"]
    """Who may call it."""
    api_key_required: bool | None = None
    """Whether a call needs an API key."""
    authorization_scopes: Many[str] | None = None
    """The scopes, of which an access token needs one."""
    operation_name: str | None = None
    """Its name in generated SDKs."""
    request_models: dict[str, str] | None = None
    """The names of models, by content type."""
    request_parameters: dict[str, bool] | None = None
    """Whether each parameter, such as `method.request.path.proxy`, is required."""
    request_validator_id: str | None = None
    """The validator of its requests."""


class ResponseArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = _ours(*_PLACE, "http_method")

    status_code: Annotated[
        str, matching(r"[1-5]\d\d", "a status code", "Write one such as 200."), AlsoAs(int)
    ]
    """The answer's HTTP status."""
    response_models: dict[str, str] | None = None
    """The names of models, by content type."""
    response_parameters: dict[str, bool] | None = None
    """Whether each header, such as `method.response.header.Location`, is required."""


class Tls(Arguments):
    insecure_skip_verification: bool | None = None
    """Whether the backend's certificate may come from any authority."""


class IntegrationArguments(Arguments):
    type: Literal["AWS", "AWS_PROXY", "HTTP", "HTTP_PROXY", "MOCK"]
    """What answers the call."""
    cache_key_parameters: Many[str] | None = None
    """The parameters by which answers are cached."""
    cache_namespace: str | None = None
    """The group of its cached answers."""
    connection_type: Literal["INTERNET", "VPC_LINK"] | None = None
    """How the backend is reached."""
    content_handling: Literal["CONVERT_TO_BINARY", "CONVERT_TO_TEXT"] | None = None
    """How a request's body is converted."""
    credentials: str | None = None
    """The role with which API Gateway calls the backend."""
    passthrough_behavior: Literal["NEVER", "WHEN_NO_MATCH", "WHEN_NO_TEMPLATES"] | None = None
    """When a body without a template is passed on."""
    request_parameters: dict[str, str] | None = None
    """The source of each parameter of the backend's request."""
    request_templates: dict[str, Exact] | None = None
    """Mapping templates, by content type."""
    timeout_milliseconds: int | None = None
    """How long the backend may take."""
    tls_config: One[Tls] | None = None
    """How the backend's certificate is checked."""


class ForwardingArguments(IntegrationArguments):
    REFUSED: ClassVar[Mapping[str, str]] = _ours(
        *_PLACE, "http_method", "integration_http_method", "uri", "connection_id"
    )


class RedirectArguments(IntegrationArguments):
    REFUSED: ClassVar[Mapping[str, str]] = _ours(*_PLACE, "http_method")

    integration_http_method: str | None = None
    """The verb of the backend's request. A `MOCK` has none."""
    uri: str | None = None
    """The backend's address. A `MOCK` has none."""
