"""Joins the plans of requests that were reviewed side by side, for one stack."""

from collections.abc import Collection, Sequence

from moorings.engine.planning.saved_plan import SavedStack


def caught_up(then: SavedStack, now: SavedStack, done: Collection[str]) -> SavedStack:
    """Returns what is left of a plan after an earlier commit's job has worked on these items."""
    rest = then.only(done).rest_in(now.only(done))
    return _joined([then.without(done), rest], then, now)


def joint_plan(
    own: SavedStack, beside: Sequence[SavedStack], now: SavedStack, held: Collection[str]
) -> SavedStack:
    """Returns `own`, with each item of `now` that is exactly as another request's plan had it.

    Another plan counts only if all of it is still to be done, since its parts may need each other.
    """
    others = [plan for plan in beside if plan.item_names <= {*now.item_names, *held}]

    def version_of(item: str) -> SavedStack:
        wanted = now.only([item])
        versions = [plan.only([item]) for plan in (own, *others) if item in plan.item_names]
        same = (one for one in versions if not any(one.differences_to(wanted)))
        return next(same, versions[0] if versions else SavedStack())

    parts = [version_of(item) for item in sorted(own.item_names | now.item_names)]
    identities = {c for plan in others for c in plan.identity_changes} & {*now.identity_changes}
    return _joined(parts, own, now).model_copy(
        update={
            "identity_changes": tuple(sorted({*own.identity_changes, *identities})),
            "secrets": tuple(secret for plan in (own, *others) for secret in plan.secrets),
            "unseen_secrets": tuple(p for plan in (own, *others) for p in plan.unseen_secrets),
        }
    )


def _joined(parts: Sequence[SavedStack], rest_from: SavedStack, now: SavedStack) -> SavedStack:
    codes = {part.code for part in parts if part.changes}
    return rest_from.model_copy(
        update={
            "changes": tuple(change for part in parts for change in part.changes),
            "values": {item: found for part in parts for item, found in part.values.items()},
            "replaced_records": {k: v for p in parts for k, v in p.replaced_records.items()},
            # One part that other code has made is enough to tell the plans apart.
            "code": min(codes - {now.code} or codes, default=""),
        }
    )
