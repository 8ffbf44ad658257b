"""asg: an Auto Scaling group, with its launch template and its instance profile."""

import base64
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, Literal, Self

from pydantic import Field
from pydantic.alias_generators import to_camel

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.argument_paths import value_at
from moorings.integrations.aws_resources.arguments import Timeouts
from moorings.integrations.aws_resources.cloud import tags_in
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import asg_images
from moorings.integrations.aws_resources.kinds.asg_types import (
    GROUP,
    ON_DEMAND,
    PROFILE,
    TEMPLATE,
    TYPES,
)
from moorings.integrations.aws_resources.kinds.asg_user_data import (
    MOST_BYTES,
    PartTemplate,
    Rendered,
    holds,
    packed,
    typed,
)
from moorings.integrations.aws_resources.kinds.asg_values import (
    AsgValues,
    CloudinitConfig,
    GroupArguments,
    ImageTag,
    Instances,
    TemplateArguments,
)
from moorings.integrations.aws_resources.lifecycles import guards_of
from moorings.integrations.aws_resources.objections import Objection, Objections
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.shortenings import Values
from moorings.integrations.aws_resources.spec import Home, Lookups, Spec, Unstored
from moorings.problems import Failure, Origin, Problem, explained
from moorings.publish import templates
from moorings.sources.shapes import JSON, fields
from moorings.support.encoding import decode
from moorings.support.redaction import conceal

_MOST_TAGS = 50
_LIFETIMES = range(86_400, 31_536_001)


class ScalingGroupSpec(Spec):
    kind: Literal["asg"] = "asg"
    arguments: GroupArguments
    instances: Instances
    launch: TemplateArguments = Field(default_factory=TemplateArguments)
    role: str | None = None
    image_id: str | None = None
    image_tags: tuple[ImageTag, ...] = ()
    """If there are any, each run finds the image by them."""
    waits_for_image: bool = False
    """A job builds the image, so the last one stays while none has the tags."""
    user_data_parts: tuple[PartTemplate, ...] = ()
    variables: dict[str, Any] = Field(default_factory=dict)
    timeouts: Timeouts | None = None
    user_data: Unstored[str | None] = None
    """In base64."""
    missing_image: Unstored[str] = ""
    """In words, the tags that no image has yet."""
    propagated: Unstored[frozenset[str]] = frozenset()
    """The keys of the group's live tags that pass to new instances."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(GROUP, self.identifier)

    @property
    def template_key(self) -> ResourceKey:
        return ResourceKey(TEMPLATE, self.identifier)

    def parts(self) -> Iterator[Part]:
        name = self.identifier
        if self.role:
            # If no entry makes the role, there is nothing to wait for.
            yield Part(PROFILE, name, name, after=(ResourceKey(iam.ROLE, self.role),))
        yield Part(TEMPLATE, name, name)
        yield Part(GROUP, name, name)

    def outputs(self) -> Outputs:
        return {
            "template_latest_version": Attribute(*self.template_key, ("latest_version",)),
            "image_id": Attribute(*self.template_key, ("image_id",)),
        }

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        if key != self.key:
            return self.launch.inputs() if key == self.template_key else {}
        shares = self.instances.instances_distribution
        policy = {"instances_distribution": shares.inputs()} if shares else {}
        return self.arguments.inputs() | {"mixed_instances_policy": policy}

    def borrowed(self) -> Mapping[ResourceKey, str]:
        return {ResourceKey(iam.ROLE, self.role): "iam_role_name"} if self.role else {}

    def restored(self, lookups: Lookups) -> Self:
        return self.but(user_data=lookups.secret(self.template_key, "userData"))

    def carried_on(self, lookups: Lookups) -> Self:
        spec = self._with_image(lookups) if self.image_tags else self
        return spec.but(user_data=self._user_data(lookups), propagated=self._propagated(lookups))

    def warnings(self, lookups: Lookups) -> Iterator[Problem]:
        if self.missing_image:
            yield Problem(
                "image_not_built",
                f"no image has {self.missing_image}, so {self.identifier} keeps {self.image_id}",
                "If this lasts, look at the `upstream` job that builds it.",
                severity="warning",
            )

    def shown(self, values: Values) -> Values:
        """Returns the group's tags by key, and its policy without what AWS fills in and keeps."""
        shown = deepcopy(dict(values))
        if isinstance(shown.get("tags"), list):
            shown["tags"] = tags_in(shown["tags"])
        policy, given = shown.get("mixedInstancesPolicy"), self.instances.instances_distribution
        if isinstance(
            template := value_at(policy, "launchTemplate.launchTemplateSpecification"), dict
        ):
            template.pop("launchTemplateName", None)
        if isinstance(shares := value_at(policy, "instancesDistribution"), dict):
            sent = [*(given.inputs() if given else ()), *(ON_DEMAND if self.removed else ())]
            for key in shares.keys() - {*map(to_camel, sent)}:
                del shares[key]
            if not shares:
                del shown["mixedInstancesPolicy"]["instancesDistribution"]
        return shown

    def _with_image(self, lookups: Lookups) -> Self:
        tags = asg_images.wanted_tags(lookups.context, self.image_tags)
        if found := asg_images.find_image(lookups.cloud, tags, self.home.region):
            return self.but(image_id=found)
        held, words = lookups.state.cloud.get(self.template_key), asg_images.in_words(tags)
        is_here = held and held.input("region") == self.home.region
        last = held.output("imageId") if held and is_here else self.image_id
        if self.waits_for_image and last:
            return self.but(image_id=last, missing_image=words)
        message = f"no available image in {self.home.region} has {words}"
        remedy = "Correct `image`, or run again when the image is built and tagged in this account."
        raise Failure.of("image_not_found", message, remedy)

    def _user_data(self, lookups: Lookups) -> str | None:
        if not self.user_data_parts:
            return self.user_data
        parts = [self._rendered(part, lookups) for part in self.user_data_parts]
        # Another writer packs equal parts otherwise, and any new bytes replace every instance.
        if (stored := self.restored(lookups).user_data) and holds(stored, parts):
            return stored
        if len(data := packed(parts)) > MOST_BYTES:
            message = f"the compressed user data has {len(data)} bytes, of at most {MOST_BYTES}"
            raise Failure.of("too_large", message, "Move some of it into the image.")
        conceal(text := base64.b64encode(data).decode())
        return text

    def _rendered(self, part: PartTemplate, lookups: Lookups) -> Rendered:
        [(path, source)] = part.template.items()
        old = lookups.spec(ScalingGroupSpec, self.identifier)
        is_applied = old and part in old.user_data_parts and old.variables == self.variables
        if "vault" in source and lookups.context.distrusts_templates and not is_applied:
            # Whether a merge request's template fails could give a value away bit by bit.
            text = "unknown until applied"
        else:
            secrets, origin = lookups.context.secrets, Origin(f"resources{path}")
            text = templates.render(part.template, self.variables, secrets, origin)[path]
        return Rendered(part.content_type.lower(), part.filename, text.encode())

    def _propagated(self, lookups: Lookups) -> frozenset[str]:
        if self.key not in lookups.state.cloud:
            return frozenset()
        asked = {"Filters": [{"Name": "auto-scaling-group", "Values": [self.identifier]}]}
        listed = lookups.cloud.pages(
            "autoscaling", "DescribeTags", self.home.region, "Tags", asked, "NextToken"
        )
        return frozenset(tag["Key"] for tag in listed if tag["PropagateAtLaunch"])


def spec_of(entry: Entry, values: AsgValues) -> ScalingGroupSpec:
    home = entry.home(values.region)
    home = home.but(own_tags=home.own_tags | {"Name": entry.identifier} | values.extra_tags)
    entry.refuse(_objections(values, home))
    variables = typed(entry.common.place.get("variables") or values.variables)
    variables |= {"aws_region": home.region, "aws_account_id": home.account_id}
    key, origin = ResourceKey(GROUP, entry.identifier), entry.at("lifecycle")
    return ScalingGroupSpec(
        guards=guards_of(entry, values.lifecycle, [key], GroupArguments, origin) or None,
        identifier=entry.identifier,
        home=home,
        arguments=GroupArguments.among(values),
        instances=Instances.among(values),
        launch=TemplateArguments.among(values),
        role=values.iam_role_name,
        image_id=entry.applied.old_output(entry.common.place, "image_id"),
        image_tags=tuple(map(ImageTag.among, values.image)),
        waits_for_image=any(tag.upstream for tag in values.image),
        user_data_parts=tuple(_part(entry, one, variables) for one in values.cloudinit_configs),
        variables=variables if values.cloudinit_configs else {},
        timeouts=values.timeouts,
    )


def _part(entry: Entry, config: CloudinitConfig, variables: dict[str, Any]) -> PartTemplate:
    file = f"resources{config.content}"
    with explained(at=entry.at("cloudinit_configs")):
        text = decode(entry.inventory.resource_bytes(config.content), file)
    template = {config.content: templates.with_triple_braces(text)}
    if problems := templates.check_with(template, variables, Origin(file)):
        raise Failure(*problems)
    return PartTemplate(
        template=template, content_type=config.content_type, filename=config.filename
    )


def _objections(values: AsgValues, home: Home) -> Objections:
    if values.min_size > values.max_size:
        yield Objection("min_size", "`min_size` is above `max_size`", "Correct one of them.")
    if not values.vpc_zone_identifiers:
        remedy = "List some as `vpc_zone_identifier`."
        yield Objection("defaults", "the group has no subnet", remedy)
    if not (values.instance_types or values.instance_requirements):
        remedy = "Set `instance_types` or `instance_requirements`."
        yield Objection("defaults", "the group has no type of instance", remedy)
    if values.max_instance_lifetime and values.max_instance_lifetime not in _LIFETIMES:
        remedy = f"Use 0, or {_LIFETIMES[0]} to {_LIFETIMES[-1]} seconds."
        yield Objection("max_instance_lifetime", "AWS refuses this lifetime", remedy)
    shares = values.instances_distribution
    is_cheapest = shares and shares.spot_allocation_strategy in (None, "lowest-price")
    if shares and shares.spot_instance_pools and not is_cheapest:
        message = "`spot_instance_pools` needs the strategy `lowest-price`"
        yield Objection("instances_distribution", message, "Remove it.")
    if values.timeouts and values.timeouts.create:
        yield Objection("timeouts", "a group has no `create` timeout", "Remove it.")
    if not values.image:
        yield Objection("image", "`image` is empty", "List a tag that the image has.")
    for tag in values.image:
        yield from (Objection("image", *fault) for fault in asg_images.faults(tag))
    if len(home.tags) > _MOST_TAGS:
        message = f"{len(home.tags)} tags in all, and AWS takes {_MOST_TAGS}"
        yield Objection("extra_tags", message, "Remove some.")


_IMAGE = fields("provider tag_name").by_type(
    ASGImageGit_v1=fields("url ref", upstream=fields("name")), ASGImageStatic_v1=fields("value")
)

KIND = Kind(
    spec=ScalingGroupSpec,
    values=AsgValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceASG_v1",
    graphql_fields=fields(
        "region defaults",
        overrides=JSON,
        variables=JSON,
        extra_tags=JSON,
        image=_IMAGE,
        cloudinit_configs=fields("filename content_type content"),
    ),
    types=TYPES,
)
