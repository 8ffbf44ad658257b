"""Shows that entries stay as they were applied while their files have faults."""

OF_ECR = ["AttachUserPolicy", "CreateAccessKey", "CreatePolicy", "CreateRepository", "CreateUser"]


def held(result):
    return {h["name"]: h["cause"] for stack in result.json["stacks"] for h in stack["held"]}


def changed_items(result):
    return {change["item"] for stack in result.json["stacks"] for change in stack["changes"]}


def break_every_entry(rig, store, *arguments):
    """Applies a new repository beside them. It stays, and the entries are mended in the files."""
    shop, secrets = rig.fleet, store.secrets()
    entries = [*shop["store"]["externalResources"][0]["resources"]]
    sound = [dict(entry) for entry in entries]
    for entry in entries:
        entry["tags"] = "no mapping"
    shop.add("ecr", "newcomer")
    rig.save().cloud.forget_calls()
    result = rig.apply("--full", "--enable-deletion", *arguments, expect=1)

    names = {f"{entry['identifier']}-{entry['provider']}" for entry in entries}
    assert {name for name, cause in held(result).items() if cause == "fault"} == names
    assert changed_items(result) == {"newcomer-ecr"}
    assert sorted(rig.cloud.writes()) == OF_ECR
    assert store.secrets() == secrets | {"newcomer-ecr": store.secrets()["newcomer-ecr"]}
    for entry, fields in zip(entries, sound, strict=True):
        entry.clear()
        entry |= fields
    return rig.save()
