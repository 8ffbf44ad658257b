"""Describes the resource types of a Cognito user pool."""

from moorings.integrations.aws_resources.removals import NO_DEFAULT, Default, Rule, Stays, fixed
from moorings.integrations.aws_resources.types import CloudType, Importing, TagCall

POOL = "aws:cognito/userPool:UserPool"
POOL_DOMAIN = "aws:cognito/userPoolDomain:UserPoolDomain"
LOOK = "aws:cognito/userPoolUICustomization:UserPoolUICustomization"
SERVER = "aws:cognito/resourceServer:ResourceServer"
CLIENT = "aws:cognito/userPoolClient:UserPoolClient"

_TEXTS = (
    *("email_verification_message", "email_verification_subject", "sms_verification_message"),
    *(
        f"verification_message_template.{name}"
        for name in (
            *("email_message", "email_message_by_link", "email_subject", "email_subject_by_link"),
            "sms_message",
        )
    ),
)
_CHARACTERS = ("lowercase", "numbers", "symbols", "uppercase")
_RECOVERY = [
    {"name": "verified_email", "priority": 1},
    {"name": "verified_phone_number", "priority": 2},
]
_POOL_ON_REMOVAL: dict[str, Rule] = {
    **dict.fromkeys((*_TEXTS, "verification_message_template", "sms_configuration"), NO_DEFAULT),
    "account_recovery_setting": Default({"recovery_mechanisms": _RECOVERY}),
    "admin_create_user_config": Stays("its default would let anyone sign up"),
    "alias_attributes": fixed(),
    "email_configuration": Default({"email_sending_account": "COGNITO_DEFAULT"}),
    "password_policy": Default(
        {"minimum_length": 8, "temporary_password_validity_days": 7}
        | {f"require_{name}": True for name in _CHARACTERS}
    ),
    "password_policy.temporary_password_validity_days": Default(7),
    "schemas": Stays("Cognito cannot remove an attribute", "Nothing needs to be done."),
    "sms_configuration.sns_region": NO_DEFAULT,
    "user_pool_tier": Default("ESSENTIALS"),
    "username_attributes": fixed(),
    "username_configuration": fixed(),
    "username_configuration.case_sensitive": fixed(),
}
_CLIENT_ON_REMOVAL: dict[str, Rule] = {
    "access_token_validity": Default(60),
    "allowed_oauth_flows": Default([]),
    "allowed_oauth_flows_user_pool_client": Default(False),
    "allowed_oauth_scopes": Default([]),
    "auth_session_validity": Default(3),
    "callback_urls": Default([]),
    "default_redirect_uri": NO_DEFAULT,
    "enable_propagate_additional_user_context_data": Default(False),
    "enable_token_revocation": Default(True),
    "explicit_auth_flows": Default(
        ["ALLOW_CUSTOM_AUTH", "ALLOW_REFRESH_TOKEN_AUTH", "ALLOW_USER_SRP_AUTH"]
    ),
    "generate_secret": fixed(False),
    "id_token_validity": Default(60),
    "logout_urls": Default([]),
    "prevent_user_existence_errors": Default("LEGACY"),
    "read_attributes": Default([]),
    "refresh_token_validity": Default(30),
    "supported_identity_providers": Default([]),
    "write_attributes": Default([]),
}

TYPES = {
    POOL: CloudType(
        "aws_cognito_user_pool",
        "user pool",
        "all its users and their passwords",
        is_store=True,
        is_unique=True,
        tags=TagCall("cognito-idp"),
        # An import leaves out the standard attributes, and the next refresh corrects the rest.
        importing=Importing(as_declared=("schemas",)),
        reset=(
            *("account_recovery_setting", "alias_attributes", "auto_verified_attributes"),
            *("deletion_protection", "device_configuration", "email_configuration"),
            *("email_mfa_configuration", "mfa_configuration", "schemas"),
            *("sms_authentication_message", "software_token_mfa_configuration"),
            *("user_attribute_update_settings", "user_pool_add_ons", "username_attributes"),
            *("username_configuration", "web_authn_configuration"),
        ),
        on_removal=_POOL_ON_REMOVAL,
        unseen_by_drift="user pools' logos, groups, identity providers and further clients",
    ),
    POOL_DOMAIN: CloudType("aws_cognito_user_pool_domain", "sign-in domain", is_unique=True),
    LOOK: CloudType(
        "aws_cognito_user_pool_ui_customization",
        "sign-in page",
        is_implied=True,
        importing=Importing(
            "{user_pool_id},{client_id}", carried=("image_file",), needs_old_state=True
        ),
        reset=("css",),
    ),
    SERVER: CloudType(
        "aws_cognito_resource_server",
        "resource server",
        is_unique=True,
        importing=Importing("{user_pool_id}|{identifier}"),
    ),
    CLIENT: CloudType(
        "aws_cognito_user_pool_client",
        "pool client",
        "its id and secret, with which an application signs in",
        is_unique=True,
        importing=Importing("{user_pool_id}/{id}", carried=("generate_secret",)),
        reset=("analytics_configuration", "generate_secret", "refresh_token_rotation"),
        on_removal=_CLIENT_ON_REMOVAL,
        recreate_caution="comes back with another id and secret",
    ),
}
