from app import plugin

from berth_sdk import kv
from berth_sdk.testing import Host


def test_an_approved_version_gets_all_the_traffic() -> None:
    with Host(plugin) as host:
        host.accept("approval", approve=True, note="looks fine")
        result = host.call("roll_out", service="web", version="1.2")
        assert result.data == {"service": "web", "version": "1.2", "percent": 100, "note": "looks fine"}
        assert len(host.questions) == 1
        assert host.pauses == [60, 60, 60]
        assert host.updated == ["rollout://web"] * 4


def test_a_refusal_takes_the_traffic_back() -> None:
    with Host(plugin) as host:
        host.decline("approval")
        host.call("roll_out", service="web", version="1.2")
        assert kv.get_json("web")["percent"] == 0
