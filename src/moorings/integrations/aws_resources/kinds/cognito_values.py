"""The arguments of a Cognito user pool, and of its clients and resource servers."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from moorings.integrations.aws_resources.arguments import (
    SET_BY_MOORINGS,
    Arguments,
    Many,
    One,
    spelled,
)
from moorings.inventory.values import Exact, Tags

_OF_EVERY_CLIENT = dict.fromkeys(("name", "user_pool_id", "token_validity_units"), SET_BY_MOORINGS)


class RecoveryMechanism(Arguments):
    name: Literal["verified_email", "verified_phone_number", "admin_only"]
    """How a user gets a new password."""
    priority: int
    """1 is tried first."""


class Recovery(Arguments):
    recovery_mechanisms: Many[RecoveryMechanism] | None = spelled(
        "recovery_mechanisms", "recovery_mechanism"
    )
    """The ways to recover an account."""


class Invitation(Arguments):
    email_message: Exact | None = None
    """The email's text, with `{username}` and `{####}`."""
    email_subject: str | None = None
    """The email's subject."""
    sms_message: Exact | None = None
    """The SMS's text, with `{username}` and `{####}`."""


class UserCreation(Arguments):
    allow_admin_create_user_only: bool | None = None
    """Whether users are kept from signing up themselves."""
    invite_message_template: One[Invitation] | None = None
    """What a user gets whom an administrator has created."""


class Devices(Arguments):
    challenge_required_on_new_device: bool | None = None
    """Whether a remembered device stands in for the second factor."""
    device_only_remembered_on_user_prompt: bool | None = None
    """Whether a device is remembered only if its user agrees."""


class Email(Arguments):
    configuration_set: str | None = None
    """The SES configuration set."""
    email_sending_account: Literal["COGNITO_DEFAULT", "DEVELOPER"] | None = None
    """`DEVELOPER` sends through the account's SES."""
    from_email_address: str | None = None
    """The sender."""
    reply_to_email_address: str | None = None
    """Where replies go."""
    source_arn: str | None = None
    """The verified SES identity."""


class EmailMfa(Arguments):
    message: Exact | None = None
    """The email's text, with `{####}`."""
    subject: str | None = None
    """The email's subject."""


class PasswordPolicy(Arguments):
    minimum_length: int | None = None
    """From 6 to 99 characters."""
    password_history_size: int | None = None
    """How many earlier passwords cannot be used again."""
    require_lowercase: bool | None = None
    """Whether a password needs a small letter."""
    require_numbers: bool | None = None
    """Whether a password needs a digit."""
    require_symbols: bool | None = None
    """Whether a password needs a symbol."""
    require_uppercase: bool | None = None
    """Whether a password needs a capital."""
    temporary_password_validity_days: int | None = None
    """How long a password from an administrator works."""


class NumberLimits(Arguments):
    max_value: str | None = None
    """The highest value."""
    min_value: str | None = None
    """The lowest value."""


class TextLimits(Arguments):
    max_length: str | None = None
    """The most characters."""
    min_length: str | None = None
    """The fewest characters."""


class UserAttribute(Arguments):
    name: str
    """A standard attribute's name, or a custom one's without `custom:`."""
    attribute_data_type: Literal["Boolean", "DateTime", "Number", "String"]
    """The type of its values."""
    developer_only_attribute: bool | None = None
    """Whether only administrators can write it."""
    mutable: bool | None = None
    """Whether its value can change."""
    required: bool | None = None
    """Whether every user needs it."""
    number_attribute_constraints: One[NumberLimits] | None = None
    """The limits of a number."""
    string_attribute_constraints: One[TextLimits] | None = None
    """The limits of a text."""


class Sms(Arguments):
    external_id: str
    """The external id with which Cognito assumes the role."""
    sns_caller_arn: str
    """The role that may send SMS."""
    sns_region: str | None = None
    """The region that sends them."""


class SoftwareTokens(Arguments):
    enabled: bool
    """Whether an authenticator app can be the second factor."""


class AttributeUpdates(Arguments):
    attributes_require_verification_before_updates: Many[Literal["email", "phone_number"]] = (
        spelled(
            "attributes_require_verification_before_updates",
            "attributes_require_verification_before_update",
            default=...,
        )
    )
    """The attributes that keep their old value until the new one is verified."""


class AddOns(Arguments):
    advanced_security_mode: Literal["OFF", "AUDIT", "ENFORCED"]
    """What threat protection does."""


class Usernames(Arguments):
    case_sensitive: bool
    """Whether names that differ in letter case are different users."""


class Verification(Arguments):
    default_email_option: Literal["CONFIRM_WITH_CODE", "CONFIRM_WITH_LINK"] | None = None
    """Whether the email has a code or a link."""
    email_message: Exact | None = None
    """The text of an email with a code."""
    email_message_by_link: Exact | None = None
    """The text of an email with a link."""
    email_subject: str | None = None
    """The subject of an email with a code."""
    email_subject_by_link: str | None = None
    """The subject of an email with a link."""
    sms_message: Exact | None = None
    """The SMS's text."""


class PoolArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = dict.fromkeys(("name", "lambda_config"), SET_BY_MOORINGS)

    account_recovery_setting: One[Recovery] | None = None
    """How users recover their accounts."""
    admin_create_user_config: One[UserCreation] | None = None
    """Who creates users."""
    alias_attributes: Many[Literal["email", "phone_number", "preferred_username"]] | None = None
    """What users may give in place of their name. A change replaces the pool."""
    auto_verified_attributes: Many[Literal["email", "phone_number"]] | None = None
    """What Cognito sends a verification for."""
    deletion_protection: Literal["ACTIVE", "INACTIVE"] | None = None
    """While it is `ACTIVE`, the pool is neither deleted nor replaced."""
    device_configuration: One[Devices] | None = None
    """How devices are remembered."""
    email_configuration: One[Email] | None = None
    """How email is sent."""
    email_mfa_configuration: One[EmailMfa] | None = None
    """The email that carries a second factor."""
    email_verification_message: Exact | None = None
    """The older name of `verification_message_template.email_message`."""
    email_verification_subject: str | None = None
    """The older name of `verification_message_template.email_subject`."""
    mfa_configuration: Literal["OFF", "ON", "OPTIONAL"] | None = None
    """Whether users need a second factor."""
    password_policy: One[PasswordPolicy] | None = None
    """What a password must be like."""
    schemas: Many[UserAttribute] | None = spelled("schemas", "schema")
    """The users' attributes. Cognito can add one, and can neither change nor remove one."""
    sms_authentication_message: Exact | None = None
    """The SMS that carries a second factor."""
    sms_configuration: One[Sms] | None = None
    """How SMS are sent."""
    sms_verification_message: Exact | None = None
    """The older name of `verification_message_template.sms_message`."""
    software_token_mfa_configuration: One[SoftwareTokens] | None = None
    """Authenticator apps as the second factor."""
    tags: Tags | None = None
    """Tags beside the account's."""
    user_attribute_update_settings: One[AttributeUpdates] | None = None
    """Which changes of attributes need a verification."""
    user_pool_add_ons: One[AddOns] | None = None
    """Threat protection."""
    user_pool_tier: Literal["LITE", "ESSENTIALS", "PLUS"] | None = None
    """The feature plan."""
    username_attributes: Many[Literal["email", "phone_number"]] | None = None
    """What serves as a user's name. A change replaces the pool."""
    username_configuration: One[Usernames] | None = None
    """How names are compared. A change replaces the pool."""
    verification_message_template: One[Verification] | None = None
    """The messages that verify an address or a number."""


class ClientArguments(Arguments):
    access_token_validity: int | None = None
    """From 5 to 1440 minutes."""
    allowed_oauth_flows: Many[Literal["code", "implicit", "client_credentials"]] | None = None
    """The OAuth grants that the client may use."""
    allowed_oauth_flows_user_pool_client: bool | None = None
    """Whether the client may use OAuth at all."""
    auth_session_validity: int | None = None
    """From 3 to 15 minutes for each step of a sign-in."""
    default_redirect_uri: str | None = None
    """The callback URL for a request that names none."""
    enable_propagate_additional_user_context_data: bool | None = None
    """Whether the client may pass on a user's address for threat protection."""
    enable_token_revocation: bool | None = None
    """Whether refresh tokens can be revoked."""
    explicit_auth_flows: Many[str] | None = None
    """The ways to sign in, such as `ALLOW_REFRESH_TOKEN_AUTH`."""
    generate_secret: bool | None = None
    """Whether the client has a secret. A change replaces the client."""
    id_token_validity: int | None = None
    """From 5 to 1440 minutes."""
    logout_urls: Many[str] | None = None
    """Where users may be sent after signing out."""
    prevent_user_existence_errors: Literal["ENABLED", "LEGACY"] | None = None
    """`ENABLED` hides whether a user exists."""
    read_attributes: Many[str] | None = None
    """The attributes that the client may read."""
    refresh_token_validity: int | None = None
    """From 1 to 3650 days."""
    supported_identity_providers: Many[str] | None = None
    """Who may vouch for a user, such as `COGNITO`."""
    write_attributes: Many[str] | None = None
    """The attributes that the client may write."""


class UserClientArguments(ClientArguments):
    REFUSED: ClassVar[Mapping[str, str]] = _OF_EVERY_CLIENT | {"callback_urls": SET_BY_MOORINGS}

    allowed_oauth_scopes: Many[str] | None = None
    """The scopes that the client may ask for."""


class ServiceClientArguments(ClientArguments):
    REFUSED: ClassVar[Mapping[str, str]] = _OF_EVERY_CLIENT | {
        "allowed_oauth_scopes": SET_BY_MOORINGS
    }

    callback_urls: Many[str] | None = None
    """Where users may be sent after signing in."""


class ResourceServerArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = dict.fromkeys(("scope", "user_pool_id"), SET_BY_MOORINGS)

    identifier: str
    """It must be `ocm`, with which the service accounts' scopes start."""
    name: str
    """The name in the console."""
