"""Runs a plugin on your own Python, with no daemon and no wasm:

    def test_greet():
        with Host(plugin, config={"greeting": "Hi"}) as host:
            assert host.call("greet", name="Ada").text == "Hi, Ada!"

Arguments and results pass through JSON, and a handler runs again from its top after each question or
pause, as in berth. Limits on time, memory and files are not applied.
"""

from ._host import Host, Log, Progress, Question, Result
from ._network import Reply, Request

__all__ = ["Host", "Log", "Progress", "Question", "Reply", "Request", "Result"]
