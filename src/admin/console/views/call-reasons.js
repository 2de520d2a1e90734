// The reasons that a call record can have, in plain words.

import { badge } from "../ui/feedback.js";

const failure = (label, meaning) => ({ label, meaning, tone: "bad" });
const refusal = (label, meaning) => ({ label, meaning, tone: "warn" });

const REASONS = {
  bad_arguments: failure("Bad arguments", "The caller sent arguments that do not fit the tool's schema."),
  exception: failure("Plugin crashed", "The plugin crashed, or failed after it logged an error."),
  upstream_status: failure(
    "Upstream error",
    "The plugin failed after a service that it called answered with an error.",
  ),
  upstream_unreachable: failure("Upstream unreachable", "The plugin failed after a service gave it no answer."),
  denied_host: failure("Host not allowed", "The plugin failed after it tried a host that it may not reach."),
  tool_error: failure("Tool error", "The tool answered with an error of its own, whose text only the caller got."),
  invalid_result: failure("Invalid result", "The plugin's result does not fit MCP or the tool's output schema."),
  limit: refusal("Limit reached", "The call met a rate, a quota, a deadline, or a bound on memory or size."),
  expired_token: refusal("Expired token or key", "The caller's token or key had expired."),
  unauthenticated: refusal("No valid credential", "The caller sent no token or key, or one that is not accepted."),
  forbidden: refusal("Forbidden", "A rule, a scope, the policy, a filter or a block forbids this call."),
  not_found: failure("Not found", "The server has no such tool, prompt, resource or task."),
  bad_request: failure("Bad request", "The request breaks the protocol, or the client lacks a capability."),
  unavailable: refusal("Node unavailable", "The node could not serve the call at that moment."),
  cancelled: { label: "Cancelled", meaning: "The client cancelled or left, or the task was ended.", tone: "plain" },
};

const SUCCESS = { label: "Succeeded", meaning: "The call succeeded, and was recorded as a sample.", tone: "good" };

export const REASON_CHOICES = Object.entries(REASONS).map(([reason, { label }]) => [reason, label]);

export function explain({ reason }) {
  if (!reason) return SUCCESS;
  // A node of a newer release may have written it.
  return REASONS[reason] ?? failure(reason, "This console does not know the reason.");
}

export function reasonBadge(record) {
  const { tone, label } = explain(record);
  return badge(tone, label);
}
