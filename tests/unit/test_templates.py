"""Templates, in the real renderer process."""

import base64

import pytest

from moorings.clients.secrets import Secrets
from moorings.problems import Failure, Origin
from moorings.publish.target import SecretTarget
from moorings.publish.templates import check, foresee, paths_read, render
from moorings.settings import load_settings
from moorings.sources.folder import load_inventory

PASSWORD = 'p@ss "word"\\\nline two'
VALUES = {"db.host": "db.example", "db.password": PASSWORD, "db.keys": "k", "region": "eu"}
HERE = Origin("data/shop.yml", 7)


@pytest.fixture
def secrets(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/settings.yml").write_text(
        "$schema: /app-interface/app-interface-settings-1.yml\nvault: false\n"
    )
    (tmp_path / "moorings.toml").write_text(
        'allowed_vault_paths = ["kv/shop"]\n'
        '[kv.shop.eu]\nkey = "shop-api-key"\n[kv.admin]\nkey = "root-api-key"\n'
    )
    return Secrets(load_settings(inventory=tmp_path), load_inventory(tmp_path), vault=None)


def fault(text, secrets):
    with pytest.raises(Failure) as caught:
        render({"url": text}, VALUES, secrets, HERE)
    [problem] = caught.value.problems
    assert problem.origin == HERE
    assert "`url`" in problem.message
    return problem


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ db.host }}/{{ db['host'] }}/{{ region }}\n", "db.example/db.example/eu\n"),
        ("{{ db.password }}", PASSWORD),
        ("{{ db.keys }}", "k"),
        ("{{ db.port | default(5432) }}", "5432"),
        ("{{ 'a/b c' | urlescape }} {{ urlescape('a/b', '') }}", "a/b%20c a%2Fb"),
        ("{{ ('{\"a\": 1}' | json_to_dict).a }}", "1"),
        ("{{ ('a: [1, two]' | yaml_to_dict).a[1] }}", "two"),
        ("{{ region | str_format('<%4s>') }}", "<  eu>"),
        ("{{ flatten_dict({'a': {'b': 1, 'c': none}}, sep='/') | tojson }}", '{"a/b": "1"}'),
        ("{% b64encode %}{{ region }}:x{% endb64encode %}", base64.b64encode(b"eu:x").decode()),
        ("{{ vault('kv/shop/eu', 'key') }}", "shop-api-key"),
        ("{{ vault('kv/shop/{{ region }}', 'key', 3) }}", "shop-api-key"),
        ("{{ vault('kv/shop/us', 'key', allow_not_found=True) or 'none' }}", "none"),
    ],
)
def test_what_a_template_gives(secrets, text, expected):
    assert render({"out": text}, VALUES, secrets) == {"out": expected}
    assert check({"out": text}, VALUES.keys()) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{{ db.host }}{{ hots }}", "`hots`, which is not defined"),
        ("{{ db.hots }}", "`hots`, which is not defined"),
        ("{{ github('a', 'b', 'c') }}", "`github`, which is not defined"),
        ("{{ db.host ", "not valid Jinja"),
        ("{{ [1, 2] | random }}", "No filter named 'random'"),
        ("{{ db }}", "not text"),
        ("{{ region.__class__ }}", "may not use"),
        ("{{ 1 | str_format('%2000000d') }}", "too much"),
        ("{{ region * 2000000 }}", "too much"),
        ("{{ (region * 10**9) | length }}", "too much"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "too much"),
        ("{% for i in range(99) %}{{ vault('kv/shop/eu', 'key', i) }}{% endfor %}", "too many"),
    ],
)
def test_a_fault_shows_offline_as_well(secrets, text, words):
    problem = fault(text, secrets)
    assert words in problem.message
    assert check({"url": text}, VALUES.keys(), HERE) == [problem]


@pytest.mark.slow
def test_an_endless_template_is_stopped_and_the_next_one_renders(secrets):
    text = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    assert "too much time" in fault(text, secrets).message
    assert render({"a": "{{ region }}"}, VALUES, secrets) == {"a": "eu"}


def test_vault_lookups_keep_to_the_allowed_paths(secrets):
    for options in ("", ", allow_not_found=True"):
        problem = fault(f"{{{{ vault('kv/admin', 'key'{options}) }}}}", secrets)
        assert (problem.code, "kv/admin" in problem.message) == ("not_allowed", True)
    assert "not a secret's path" in fault("{{ vault('kv/shop/../admin', 'key') }}", secrets).message


@pytest.mark.parametrize(
    "text",
    [
        "{{ db[db.password] }}",
        "{{ db.host[db.password] }}",
        "{{ db.password.index(db.password * 2) }}",
        "{{ vault('kv/shop/' ~ db.password[:4], 'key') }}",
        "{{ vault('kv/shop/eu', db.password[:4]) }}",
        "{{ vault('{' ~ '{ 1 | ' ~ db.password, 'key') }}",
    ],
)
def test_no_fault_quotes_a_value(secrets, text):
    assert "p@ss" not in repr(fault(text, secrets))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ db.host }} is no vault_token", set()),
        ("{{ vault('/kv/a/', 'key') }}{{ vault(key='k', path='kv/b') }}", {"kv/a", "kv/b"}),
        ("{% if db.password == 'x' %}{{ vault('kv/' ~ 'a', 'key') }}{% endif %}", {"kv/a"}),
        ("{{ vault('kv/a' if db.password == 'x' else 'kv/b', 'key') }}", {"kv/a", "kv/b"}),
        ("{{ vault('kv/{{ region }}', 'key') }}", {"kv/eu"}),
        ("{{ vault('kv/' + db.name | upper, 'key') }}", {"kv/SHOP"}),
        ("{{ vault('kv/' ~ db.password, 'key') }}", {"kv/…"}),
        ("{{ vault('kv/' ~ vault('kv/a', 'name'), 'key') }}", {"kv/a", "kv/…"}),
        ("{{ vault('a/vk' | reverse, 'key') }}", {"kv/a"}),
        ("{% set region = 'us' %}{{ vault('kv/' ~ region, 'key') }}", {"kv/us", "kv/…"}),
        ("{% set v = vault %}{% if db.password == 'x' %}{{ v('kv/a', 'k') }}{% endif %}", {"…"}),
    ],
)
def test_the_paths_that_a_template_may_read_are_found_in_every_branch(text, expected):
    assert paths_read(text, {"region": "eu", "db.name": "shop", "db.password": None}) == expected


def test_a_name_cannot_be_both_a_value_and_a_group(secrets):
    with pytest.raises(Failure, match=r"both `a\.b` and `a\.b\.c`"):
        render({"x": "1"}, {"a.b": "1", "a.b.c": "2"}, secrets)
    assert len(check({"x": "1"}, ["a.b", "a.b.c"])) == 1


def test_offline_only_what_is_certain_is_a_fault():
    assert check({"a": "{{ db.host.split('.')[2] }}"}, ["db.host"]) == []
    assert check({"a": "{{ anything.at.all }}"}, None) == []
    assert len(check({"a": "{{", "b": "{% if %}"}, None)) == 2


def test_a_preview_renders_what_it_can_and_checks_the_rest(secrets):
    values = {"db.host": None, "db.user": "app"}
    template = {"user": "{{ db.user }}", "zone": "{{ db.host.split('.')[2] }}"}
    assert foresee(template, values, secrets) == {"user": "app", "zone": None}
    with pytest.raises(Failure, match="allowed_vault_paths"):
        foresee({"a": "{{ db.host }}{{ vault('kv/admin', 'key') }}"}, values, secrets)


@pytest.mark.parametrize(
    ("fields", "keys", "words"),
    [
        ({"name": "My_DB-rds"}, ["a"], "a Secret's name"),
        ({"namespace": "a/../b"}, ["a"], "a namespace's name"),
        ({}, ["a b"], "a Secret's key"),
        ({"template": {"k" * 254: "x"}}, ["a"], "a Secret's key"),
        ({"template": {"{{ a }}": "x"}}, ["a"], "a Secret's key"),
        ({"template": {"k": "{{ b }}"}}, ["a"], "not defined"),
        ({"annotations": {"a b": "x"}}, ["a"], "an annotation"),
    ],
)
def test_a_target_that_kubernetes_would_refuse(fields, keys, words):
    good = SecretTarget(cluster="c", namespace="n", name="a.b", owner="o", owner_version="1.0.0")
    assert good.model_copy(update={"annotations": {"a.io/B_c": ""}}).check(["db.host"]) == []
    [problem] = good.model_copy(update=fields).check(keys, HERE)
    assert (words in problem.message, problem.origin) == (True, HERE)
