from app import plugin

from berth_sdk.testing import Host


# Host also stands in for config, secrets, key-value state, HTTP and the user's answers.
def test_greet_uses_the_name() -> None:
    with Host(plugin) as host:
        assert host.call("greet", name="Ada").text == "Hello, Ada!"
