"""Who `jetlens serve` lets in."""

import pytest
from bokeh.server.util import check_allowlist

from jetlens.errors import JetlensError
from jetlens_dashboard.server.access import origin, rules_for


@pytest.mark.parametrize("address", ["127.0.0.1", "localhost", "::1"])
def test_loopback_needs_no_login(address):
    assert not rules_for(address).has_login


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_other_addresses_need_a_login_or_a_choice(address):
    with pytest.raises(JetlensError, match="--login"):
        rules_for(address)
    assert rules_for(address, login=True).password != rules_for(address, login=True).password
    assert not rules_for(address, allow_anyone=True).has_login


@pytest.mark.parametrize("content", ["secret", "{}", '{"ann": ""}', '["ann"]', '{"ann": 1}'])
def test_a_bad_list_of_users_is_refused(content, tmp_path):
    (tmp_path / "users.json").write_text(content)
    with pytest.raises(JetlensError, match="not a list of users"):
        rules_for("127.0.0.1", users=tmp_path / "users.json")


@pytest.mark.parametrize("given", ["hub.example", "hub.example:443", "https://hub.example/user/ann/"])
def test_a_proxy_that_adds_tls_is_known_by_what_browsers_send(given):
    assert check_allowlist("hub.example", [origin(given)])
    assert not check_allowlist("hub.example:8000", [origin(given)])


def test_a_missing_file_or_atlas_is_one_line(run_cli, tmp_path):
    for arguments, message in (
        (["--users", tmp_path / "users.json"], "Cannot read the list of users"),
        (["--allow-origin", "hub:port"], "takes a host and a port"),
        ([tmp_path / "none"], "no atlas at"),
    ):
        status, _, error = run_cli("serve", "--port", 0, *arguments)
        assert (status, error.count("\n")) == (1, 1)
        assert message in error
