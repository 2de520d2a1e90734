import { ifMatch, request } from "../api.js";
import { ask } from "../ui/dialog.js";
import { badge, toast } from "../ui/feedback.js";
import { numberField } from "../ui/form.js";
import { bytes, digest, time } from "../ui/format.js";
import { actions, button, card, row } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";
import { offersCard } from "./offers.js";
import { heldCard, heldVersion, sourceCard } from "./source.js";
import { askForVersion } from "./upload.js";

/**
 * A button that asks first, since each of these changes what callers get at once. `body` names the versions that the
 * page shows, and berth refuses it if they have changed.
 */
function changeButton({ path, item, refresh }, { label, title, text, method = "POST", route, body, fields }) {
  async function onSubmit(values) {
    const { version, staged } = await request(method, `${path}/${route}`, { ...body, ...values }, ifMatch(item.etag));
    toast(staged ? `Version ${staged.version} takes ${staged.percent}% of callers.` : `Version ${version} is active.`);
    refresh();
  }
  return button(label, () => ask({ title, text, fields: fields?.(), submit: label, reload: refresh, onSubmit }));
}

function stagedButtons(context) {
  const { version, percent } = context.item.staged;
  const share = {
    label: "Change share",
    title: `Version ${version}'s share of callers`,
    method: "PUT",
    route: "stage",
    body: { version },
    fields: () => ({ percent: numberField("Percent", { value: percent, max: 100, required: true }) }),
  };
  const promote = {
    label: "Promote",
    title: `Promote version ${version}?`,
    text: "It takes every caller.",
    route: "promote",
    body: { version },
  };
  const withdraw = {
    label: "Withdraw",
    title: `Withdraw version ${version}?`,
    text: `Callers return to version ${context.item.version}.`,
    route: "rollback",
    body: { withdraw: version },
  };
  return [share, promote, withdraw].map((change) => changeButton(context, change));
}

function activateButton(context, version) {
  const { version: active, staged } = context.item;
  const isEarlier = version < active;
  return changeButton(context, {
    label: isEarlier ? "Roll back" : "Activate",
    title: isEarlier ? `Roll back from version ${active} to ${version}?` : `Activate version ${version}?`,
    text: [
      "New calls go to it at once. Calls and tasks that have begun finish on their own version.",
      staged && ` The staged version ${staged.version} is withdrawn.`,
    ],
    route: "rollback",
    body: { version, from: active },
  });
}

function buttons(context, version) {
  // A held version is approved beside its changes.
  if ([context.item.version, heldVersion(context.item)].includes(version)) return null;
  return version === context.item.staged?.version ? stagedButtons(context) : activateButton(context, version);
}

export async function versionsTab(context) {
  // The list is read later than the plugin, and its marks could disagree with what the buttons send.
  const { version: active, staged } = context.item;
  const columns = {
    Version: ({ version }) =>
      row(
        `v${version}`,
        version === active && badge("good", "active"),
        version === staged?.version && badge("info", "staged"),
        version === heldVersion(context.item) && badge("warn", "held"),
      ),
    Digest: (each) => row(digest(each.digest), each.signature && badge("violet", "signed")),
    Size: (each) => bytes(each.size),
    Uploaded: (each) => time(each.created_at),
    Actions: context.may.deploy && ((each) => actions(buttons(context, each.version))),
  };
  const [versions, held] = await Promise.all([
    pagedTable(`${context.path}/versions`, columns, "Nothing has been uploaded yet."),
    heldCard(context),
  ]);
  const upload = button("Upload a version", () => askForVersion(context), "primary");
  return [
    sourceCard(context),
    held,
    card({ title: "Versions", aside: context.may.deploy && upload }, versions.node),
    offersCard(context.item),
  ];
}
