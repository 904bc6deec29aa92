"""Limits in the manual that no other test meets: the last value is taken, and the next refused."""
import resource

import pytest

from wire import UPPER


@pytest.mark.parametrize("key, most, too_much", [
    ("max", 100_000, 100_001), ("queue", 10**9, 10**9 + 1), ("backlog", 10**12, 10**12 + 1),
    ("rate", f"{10**9}/s", f"{10**9 + 1}/s"), ("timeout", "3650d", "3651d"),
    ("queue_bytes", "1024TiB", "1025TiB")])
def test_a_setting_has_a_largest_value(daemon, key, most, too_much):
    daemon.start({"upper": {**UPPER, key: most}})
    daemon.save({"upper": {**UPPER, key: too_much}})
    refusal = str(daemon.refusal("RELOAD"))
    assert f'{key} cannot be "{too_much}"' in refusal
    assert f" to {str(most).removesuffix('/s')}" in refusal


def test_names_have_up_to_128_bytes(daemon):
    daemon.start({})
    daemon.connect()("JOIN", "n" * 128, "TYPE", "io", "INSTANCE", "i" * 128)
    for request in ["n" * 129, "TYPE", "io"], ["n", "TYPE", "io", "INSTANCE", "i" * 129]:
        assert "1 to 128" in str(daemon.refusal("JOIN", *request))


def test_a_user_opens_up_to_1000_names_that_the_config_lacks(daemon):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    daemon.start({})
    for number in range(1000):
        daemon.connect()("JOIN", f"pool-{number}", "TYPE", "io")
    refusal = daemon.refusal("JOIN", "one-more", "TYPE", "io")
    assert refusal.code == "BUSY" and "1000 names" in str(refusal)
    assert b"max=" in daemon("JOIN", "pool-0", "TYPE", "io")
