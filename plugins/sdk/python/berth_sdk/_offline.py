"""The types of the plugin interface, for a Python that is not in wasm."""

from dataclasses import make_dataclass
from enum import Enum
from types import SimpleNamespace

from berth_runtime.offline import no_host

Level = Enum("Level", "DEBUG INFO NOTICE WARNING ERROR CRITICAL ALERT EMERGENCY", start=0)


def _interface(functions: str, **records: str) -> SimpleNamespace:
    classes = {name: make_dataclass(name, fields.split()) for name, fields in records.items()}
    return SimpleNamespace(**dict.fromkeys(functions.split(), no_host), **classes)


types = _interface(
    "",
    Request="method name arguments state responses",
    InputNeeded="requests state",
    Pause="state resume_after_ms message",
    Failure="code message data",
    Outcome_Complete="value",
    Outcome_NeedInput="value",
    Outcome_Pending="value",
)
kv = _interface(
    "get set compare_and_swap delete list_keys",
    Entry="value version",
    WriteError_Conflict="",
    WriteError_OverLimit="value",
)
host = _interface(
    "caller client_capabilities request_meta task_id progress log resource_updated catalog_changed config secret"
)
host.Level = Level
types.Outcome = types.Outcome_Complete | types.Outcome_NeedInput | types.Outcome_Pending
