// The conformance checks that fail through a remote server. docs/remote-servers.md gives the reasons.

const LIST_CHANGES = [
  "sep-2575-server-sends-prompts-list-changed-on-subscription",
  "sep-2575-server-sends-tools-list-changed-on-subscription",
];

/** By the client's revision, the remote server's revision, and the scenario. */
export const EXCEPTIONS = {
  "2026-07-28": {
    "2026-07-28": { "server-stateless": LIST_CHANGES },
    "2025-11-25": {
      "server-stateless": LIST_CHANGES,
      "input-required-result-basic-elicitation": ["sep-2322-elicitation-incomplete"],
      "input-required-result-ignore-extra-params": ["sep-2322-ignore-unexpected-params"],
      "input-required-result-multiple-input-requests": ["sep-2322-multiple-inputs-incomplete"],
      "tasks-mrtr-composition": ["sep-2663-mrtr-synchronous-before-task-creation"],
    },
  },
  "2025-11-25": { "2026-07-28": {}, "2025-11-25": {} },
};
