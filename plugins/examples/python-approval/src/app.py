"""Rolls a version out in stages, and waits for a person's approval after the first."""

import json
from dataclasses import dataclass
from typing import Annotated

from berth_sdk import Context, Field, Plugin, ResourceNotFound, kv, resource_updated

plugin = Plugin(instructions="Start a release with roll_out. rollout://{service} shows where it stands.")

STAGES = (5, 25, 50, 100)

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,64}$")]


@dataclass
class Approval:
    approve: Annotated[bool, "Send the rest of the traffic to this version."]
    note: Annotated[str, "Why, for the record."] = ""


@dataclass
class Rollout:
    """Where a release stands.

    Attributes:
        percent: The share of traffic that the version gets.
        note: What the approver wrote.
    """

    service: str
    version: str
    percent: int
    note: str = ""


@plugin.tool(task="required", idempotent=True, open_world=False)
def roll_out(
    ctx: Context, service: Name, version: Name, soak_seconds: Annotated[float, Field(minimum=0, maximum=3600)] = 60
) -> Rollout:
    """Shifts a service's traffic to a new version in stages, with a person's approval after the first.

    Args:
        service: The service to release.
        version: The version to send traffic to.
        soak_seconds: How long each stage runs before the next.
    """
    # This function runs from its top in every step. The state says how many stages are done.
    done: int = ctx.state or 0
    note = ""
    if done > 0:
        # Asked once; later steps get the same answer back.
        form = ctx.elicit("approval", f"{service} {version} has {STAGES[0]}% of the traffic. Go on?", Approval).content
        note = form.note if form else ""
        if not (form and form.approve):
            return shift(Rollout(service, version, 0, note))

    rollout = shift(Rollout(service, version, STAGES[done], note))
    ctx.progress(done + 1, len(STAGES))
    if done + 1 == len(STAGES):
        return rollout
    ctx.state = done + 1
    ctx.pause(soak_seconds, f"{version} has {rollout.percent}% of the traffic")


def shift(rollout: Rollout) -> Rollout:
    """Sets a share rather than adding to it, so a step that runs twice after a crash does no harm."""
    kv.set_json(rollout.service, rollout)
    resource_updated(f"rollout://{rollout.service}")
    return rollout


@plugin.resource("rollout://{service}", "application/json")
def rollout(ctx: Context, service: str) -> str:
    """The latest release of a service, for a router to follow."""
    if stored := kv.get_json(service):
        return json.dumps(stored)
    raise ResourceNotFound(ctx.name)
