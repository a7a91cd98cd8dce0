"""Who `jetlens serve` lets in."""

import pytest
from bokeh.server.util import check_allowlist

import jetlens_pretrained as pretrained
from jetlens.errors import JetlensError
from jetlens_dashboard.server.access import is_private, origin, rules_for


@pytest.mark.parametrize("address", ["127.0.0.1", "localhost", "::1"])
def test_on_loopback_only_a_users_own_atlas_needs_a_secret(address):
    first, second = (rules_for(address, is_private=True) for _ in range(2))
    assert first.accepts("", first.secret)
    assert not first.accepts("", second.secret) and not first.accepts("", "")
    assert rules_for(address, is_private=True, login=False).secret is None
    assert rules_for(address, is_private=False).secret is None
    assert rules_for(address, is_private=False, login=True).secret


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_other_addresses_need_a_login_or_a_choice(address):
    assert rules_for(address, is_private=False).secret
    with pytest.raises(JetlensError, match="--allow-anyone"):
        rules_for(address, is_private=True, login=False)
    assert rules_for(address, is_private=True, allow_anyone=True).secret is None


def test_a_folder_with_the_name_of_a_shipped_atlas_is_private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not any(map(is_private, ([], ["toy"], [str(pretrained.ATLASES / "toy")])))
    assert is_private(["toy", "not-built-yet"])
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "manifest.json").write_text("{}")
    assert is_private(["toy"]) and is_private([])


@pytest.mark.parametrize("content", ["secret", "{}", '{"ann": ""}', '["ann"]', '{"ann": 1}'])
def test_a_bad_list_of_users_is_refused(content, tmp_path):
    (tmp_path / "users.json").write_text(content)
    with pytest.raises(JetlensError, match="not a list of users"):
        rules_for("127.0.0.1", is_private=True, users=tmp_path / "users.json")


@pytest.mark.parametrize("given", ["hub.example", "hub.example:443", "https://hub.example/user/ann/"])
def test_a_proxy_that_adds_tls_is_known_by_what_browsers_send(given):
    assert check_allowlist("hub.example", [origin(given)])
    assert not check_allowlist("hub.example:8000", [origin(given)])


def test_a_missing_file_or_atlas_is_one_line(run_cli, tmp_path):
    for arguments, message in (
        (["--users", tmp_path / "users.json"], "Cannot read the list of users"),
        (["--allow-origin", "hub:port"], "takes a host and a port"),
        (["--no-login", "--users", tmp_path / "users.json"], "Choose only one"),
        ([tmp_path / "none"], "no atlas at"),
    ):
        status, _, error = run_cli("serve", "--port", 0, *arguments)
        assert (status, error.count("\n")) == (1, 1)
        assert message in error
