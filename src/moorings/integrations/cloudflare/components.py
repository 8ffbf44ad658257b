"""The Pulumi resources of each spec. Changing a setting's options is an API error."""

import pulumi
import pulumi_cloudflare as cloudflare
from pydantic.alias_generators import to_camel

from moorings.contract.item import ResourceFinder
from moorings.contract.keys import ResourceKey
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.specs import (
    AccountSpec,
    AnySpec,
    ChallengeSpec,
    JobSpec,
    MemberSpec,
    Partial,
    RecordSpec,
    RetentionSpec,
    ScriptSpec,
    ZoneSpec,
    zone_key,
)

Options = pulumi.ResourceOptions

# No file can declare these, and the provider would reset them with every update.
_NEVER_DECLARED = {
    types.ACCOUNT: "name type standalone",
    types.ZONE: "paused vanity_name_servers",
    types.SUBSCRIPTION: "frequency",
    types.RECORD: "comment tags settings private_routing",
    types.CERTIFICATE: "policy custom_csr_id deploy",
    types.SCRIPT: "cache_options compatibility_date compatibility_flags limits logpush "
    "observability placement tail_consumers usage_model",
    types.JOB: "output_options max_upload_bytes max_upload_interval_seconds max_upload_records "
    "filter_attack_traffic",
}
_ARGUMENTS = {"enforce_twofactor": "settings", "job_kind": "kind"}
"""The provider's argument for each field of a spec that has another name."""


def _keeping(token: str, spec: Partial | None, opts: Options) -> Options:
    """Sets `ignore_changes` for undeclared arguments, which then keep their refreshed value."""
    omitted = sorted(spec.omitted - types.TYPES.keys()) if spec else []
    names = [*_NEVER_DECLARED.get(token, "").split(), *(_ARGUMENTS.get(f, f) for f in omitted)]
    opts.ignore_changes = [to_camel(name) for name in names]
    return opts


def declare(
    name: str, spec: AnySpec, account_id: str, parent: pulumi.Resource, neighbours: ResourceFinder
) -> None:
    opts = Options(parent=parent)
    match spec:
        case AccountSpec():
            Account(name, spec, opts)
        case MemberSpec():
            Member(name, spec, account_id, opts)
        case ZoneSpec():
            Zone(name, spec, account_id, opts, neighbours)
        case RecordSpec():
            _declare_record(spec, parent, neighbours)
        case ScriptSpec():
            WorkerScript(name, spec, account_id, opts, neighbours)
        case _:
            Logs(name, spec, account_id, opts, neighbours)


class Account(pulumi.ComponentResource):
    """An imported account. Unless the state holds it already, the provider would create one."""

    def __init__(self, name: str, spec: AccountSpec, opts: Options) -> None:
        super().__init__(types.ACCOUNT_COMPONENT, name, None, opts)
        settings = cloudflare.AccountSettingsArgs(
            enforce_twofactor=spec.enforce_twofactor,
            abuse_contact_email=spec.by_hand.get("abuse_contact_email"),
        )
        cloudflare.Account(
            spec.resource.name,
            name=spec.by_hand.get("name", spec.name),
            settings=None if spec.omitted else settings,
            opts=_keeping(types.ACCOUNT, spec, Options(parent=self, retain_on_delete=True)),
        )
        self.register_outputs({})


class Member(pulumi.ComponentResource):
    def __init__(self, name: str, spec: MemberSpec, account_id: str, opts: Options) -> None:
        super().__init__("moorings:cloudflare:Member", name, None, opts)
        # No `policies`, which exclude roles, and no `status`, which is the invitee's to change.
        cloudflare.AccountMember(
            spec.resource.name,
            account_id=account_id,
            email=spec.email,
            roles=list(spec.role_ids),
            opts=Options(parent=self, delete_before_replace=True),
        )
        self.register_outputs({})


class Zone(pulumi.ComponentResource):
    def __init__(
        self, name: str, spec: ZoneSpec, account_id: str, opts: Options, neighbours: ResourceFinder
    ) -> None:
        super().__init__("moorings:cloudflare:Zone", name, None, opts)
        self._spec = spec
        zone = cloudflare.Zone(
            spec.domain,
            account=cloudflare.ZoneAccountArgs(id=account_id),
            name=spec.domain,
            type=spec.by_hand.get("type", spec.type),
            opts=_keeping(types.ZONE, spec, Options(parent=self)),
        )
        neighbours.add(spec.resource, zone)
        self.zone_id = zone.id
        # What a zone may use depends on its plan.
        self._plan: list[pulumi.Resource] = []
        if spec.plan != "free":
            subscription = cloudflare.ZoneSubscription(
                spec.domain,
                zone_id=zone.id,
                rate_plan=cloudflare.ZoneSubscriptionRatePlanArgs(id=spec.plan),
                opts=_keeping(types.SUBSCRIPTION, None, Options(parent=self)),
            )
            self._plan.append(subscription)
            neighbours.add(spec.part(types.SUBSCRIPTION), subscription)
        self._declare_settings()
        self._declare_switches()
        self._declare_certificates()
        for route in spec.routes:
            script = neighbours.among([ResourceKey(types.SCRIPT, route.script)])
            cloudflare.WorkersRoute(
                spec.part(types.ROUTE, route.identifier).name,
                zone_id=zone.id,
                pattern=route.pattern,
                script=route.script,
                opts=Options(parent=self, depends_on=script),
            )
        self.register_outputs({})

    def _child(self, *after: pulumi.Resource) -> Options:
        return Options(parent=self, depends_on=[*self._plan, *after])

    def _switch(self, token: str) -> Options:
        opts = self._child()
        opts.ignore_changes = ["value"] if token in self._spec.omitted else None
        return opts

    def _declare_settings(self) -> None:
        for setting, value in self._spec.by_hand.get("settings", self._spec.settings).items():
            cloudflare.ZoneSetting(
                self._spec.part(types.SETTING, setting).name,
                zone_id=self.zone_id,
                setting_id=setting,
                value=value,
                enabled=value == "on" if setting == "ssl_recommender" else None,
                opts=self._child(),
            )

    def _declare_switches(self) -> None:
        name, zone_id = self._spec.domain, self.zone_id
        values = {token: "on" if is_on else "off" for token, is_on in self._spec.switches.items()}
        tiers = []
        if value := values.get(types.UNIVERSAL_SSL):
            cloudflare.UniversalSslSetting(
                name, zone_id=zone_id, enabled=value == "on", opts=self._child()
            )
        if value := values.get(types.SMART_ROUTING):
            cloudflare.ArgoSmartRouting(
                name, zone_id=zone_id, value=value, opts=self._switch(types.SMART_ROUTING)
            )
        if value := values.get(types.TIERED_CACHING):
            tiers.append(
                cloudflare.ArgoTieredCaching(
                    name, zone_id=zone_id, value=value, opts=self._switch(types.TIERED_CACHING)
                )
            )
        if value := values.get(types.SMART_TIERS):
            cloudflare.TieredCache(name, zone_id=zone_id, value=value, opts=self._child(*tiers))
        if value := values.get(types.CACHE_RESERVE):
            cloudflare.ZoneCacheReserve(
                name, zone_id=zone_id, value=value, opts=self._switch(types.CACHE_RESERVE)
            )

    def _declare_certificates(self) -> None:
        for pack in self._spec.all_packs:
            cloudflare.CertificatePack(
                self._spec.part(types.PACK, pack.label).name,
                zone_id=self.zone_id,
                type="advanced",
                hosts=list(pack.hosts),
                validation_method="txt",
                validity_days=pack.validity_days,
                certificate_authority=pack.certificate_authority,
                cloudflare_branding=pack.cloudflare_branding,
                opts=_keeping(types.PACK, pack, self._child()),
            )
        for custom in self._spec.certificates:
            area = custom.by_hand.get("geo_restrictions", custom.geo_restrictions)
            restrictions = cloudflare.CustomSslGeoRestrictionsArgs(label=area) if area else None
            cloudflare.CustomSsl(
                self._spec.part(types.CERTIFICATE, custom.identifier).name,
                zone_id=self.zone_id,
                type=custom.type,
                # A file with both in it is a common slip, so neither is left in the clear.
                certificate=pulumi.Output.secret(custom.certificate.text),
                private_key=pulumi.Output.secret(custom.key),
                bundle_method=custom.by_hand.get("bundle_method", custom.bundle_method),
                geo_restrictions=restrictions,
                policy=custom.by_hand.get("policy"),
                opts=_keeping(types.CERTIFICATE, custom, self._child()),
            )


def _declare_record(spec: RecordSpec, parent: pulumi.Resource, neighbours: ResourceFinder) -> None:
    """Declares a DNS record with no component, which would make a large zone 50% slower."""
    in_the_way = neighbours.among(map(spec.resource_in, spec.after)) if spec.after else None
    opts = Options(parent=parent, delete_before_replace=True, depends_on=in_the_way)
    kept = spec.by_hand
    settings = kept.get("settings")
    record = cloudflare.DnsRecord(
        spec.resource.name,
        zone_id=neighbours.attribute(zone_key(spec.domain), "id"),
        name=spec.name,
        type=spec.type,
        ttl=kept.get("ttl", spec.ttl),
        content=spec.content,
        data=_record_data(spec.data) if spec.data else None,
        priority=spec.priority,
        proxied=kept.get("proxied", spec.proxied),
        comment=kept.get("comment"),
        tags=kept.get("tags"),
        settings=cloudflare.DnsRecordSettingsArgs(**settings) if settings else None,
        private_routing=kept.get("private_routing"),
        opts=_keeping(types.RECORD, spec, opts),
    )
    neighbours.add(spec.resource, record)


def _record_data(data: dict[str, int | str]) -> cloudflare.DnsRecordDataArgs:
    numbers = {key: value for key, value in data.items() if isinstance(value, int)}
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    return cloudflare.DnsRecordDataArgs(
        algorithm=numbers.get("algorithm"),
        digest_type=numbers.get("digest_type"),
        flags=numbers.get("flags"),
        key_tag=numbers.get("key_tag"),
        protocol=numbers.get("protocol"),
        digest=texts.get("digest"),
        public_key=texts.get("public_key"),
        tag=texts.get("tag"),
        value=texts.get("value"),
    )


class WorkerScript(pulumi.ComponentResource):
    def __init__(
        self,
        name: str,
        spec: ScriptSpec,
        account_id: str,
        opts: Options,
        neighbours: ResourceFinder,
    ) -> None:
        super().__init__("moorings:cloudflare:WorkerScript", name, None, opts)
        bindings = [
            cloudflare.WorkersScriptBindingArgs(type="plain_text", name=variable, text=text)
            for variable, text in sorted(spec.by_hand.get("variables", spec.variables).items())
        ]
        script = cloudflare.WorkersScript(
            spec.resource.name,
            account_id=account_id,
            script_name=spec.name,
            content=spec.content.text,
            bindings=bindings or None,
            keep_bindings=spec.by_hand.get("keep_bindings"),
            opts=_keeping(types.SCRIPT, spec, Options(parent=self, delete_before_replace=True)),
        )
        neighbours.add(spec.resource, script)
        self.register_outputs({})


class Logs(pulumi.ComponentResource):
    def __init__(
        self,
        name: str,
        spec: ChallengeSpec | JobSpec | RetentionSpec,
        account_id: str,
        opts: Options,
        neighbours: ResourceFinder,
    ) -> None:
        super().__init__("moorings:cloudflare:Logs", name, None, opts)
        zone_id: pulumi.Input[str] | None = spec.zone_id
        child = Options(parent=self)
        if spec.domain and not spec.zone_id:
            zone_id = neighbours.attribute(zone_key(spec.domain), "id")
            # Logs come with the enterprise plan.
            plan = neighbours.among([ResourceKey(types.SUBSCRIPTION, spec.domain)])
            child = Options(parent=self, depends_on=plan)
        account = None if spec.domain else account_id
        if isinstance(spec, RetentionSpec):
            assert zone_id is not None
            cloudflare.LogpullRetention(
                spec.identifier, zone_id=zone_id, flag=spec.enabled, opts=child
            )
        elif isinstance(spec, ChallengeSpec):
            cloudflare.LogpushOwnershipChallenge(
                spec.identifier,
                zone_id=zone_id,
                account_id=account,
                destination_conf=spec.destination.text,
                opts=child,
            )
        else:
            cloudflare.LogpushJob(
                spec.identifier,
                zone_id=zone_id,
                account_id=account,
                destination_conf=spec.destination.text,
                ownership_challenge=spec.challenge.text if spec.challenge else None,
                dataset=spec.dataset,
                name=spec.name,
                enabled=spec.enabled,
                logpull_options=spec.logpull_options,
                frequency=spec.frequency,
                filter=spec.filter,
                kind=spec.job_kind,
                opts=_keeping(types.JOB, spec, child),
            )
        self.register_outputs({})
