"""Finds the one image that has an entry's tags."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorings.clients.forge import ForgeError
from moorings.context import Context
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.kinds.asg_values import ImageTag
from moorings.problems import Failure

_COMMIT = re.compile(r"[0-9a-f]{40}")
_NEEDED = {"static": {"value"}, "git": {"url", "ref"}}


def faults(tag: ImageTag) -> Iterator[tuple[str, str]]:
    needed = _NEEDED[tag.provider]
    if {name for name in ("value", "url", "ref") if getattr(tag, name)} != needed:
        listed = " and ".join(f"`{name}`" for name in sorted(needed))
        yield f"a {tag.provider} image tag takes {listed}", "Give it that, and no other source."


def wanted_tags(context: Context, tags: Sequence[ImageTag]) -> list[tuple[str, str]]:
    """Returns names and values, with the commit that each branch is at now."""
    return [(t.tag_name, t.value or _commit(context, str(t.url), str(t.ref))) for t in tags]


def find_image(cloud: Cloud, tags: Sequence[tuple[str, str]], region: str) -> str | None:
    asked = {"Filters": [{"Name": f"tag:{name}", "Values": [value]} for name, value in tags]}
    listed = cloud.pages("ec2", "DescribeImages", region, "Images", asked, "NextToken")
    images = [*listed]
    if len(images) > 1:
        ids = ", ".join(sorted(image["ImageId"] for image in images)[:5])
        message = f"{len(images)} images in {region} have {in_words(tags)}: {ids}"
        raise Failure.of("ambiguous_image", message, "Add a tag to `image` that only one has.")
    # An image that is still being made has its tags already.
    return next((str(one["ImageId"]) for one in images if one["State"] == "available"), None)


def in_words(tags: Sequence[tuple[str, str]]) -> str:
    return " and ".join(f"the tag {name}={value}" for name, value in tags)


def _commit(context: Context, url: str, ref: str) -> str:
    if _COMMIT.fullmatch(ref.lower()):
        return ref.lower()
    # The forges' clients are slow to import.
    from moorings.clients.projects import find_project, open_repository

    remedy = (
        "Set GITHUB_TOKEN, or MOORINGS_GITLAB_URL and GITLAB_TOKEN, to read that repository. "
        "Or write a commit as the `ref`."
    )
    try:
        return open_repository(find_project(context, url), context.settings).commit_of(ref)
    except ForgeError as error:
        message = f"cannot read branch {ref} of {url}: {error}"
        raise Failure.of("forge_failed", message, f"Check both names. {remedy}") from None
    except Failure as failure:
        if failure.problems[0].code != "no_forge_token":
            raise
        raise Failure(replace(failure.problems[0], remedy=remedy)) from None
