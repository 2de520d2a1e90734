import { get, getWithTag } from "../api.js";
import { isSuspended } from "../roles.js";
import { saveDefaultPolicy, saveTenant } from "../settings.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { notice, toast } from "../ui/feedback.js";
import { button, card, page } from "../ui/page.js";
import { policyFacts, policyForm } from "./policy-settings.js";

const TIGHTENING = "Tightening acts at once on what exists.";

const SUSPEND = {
  label: "Suspend",
  kind: "danger",
  text: "Its calls are refused, its streams end and its tasks wait. Nothing is deleted.",
  suspended: true,
};
const RESUME = { label: "Resume", kind: "primary", text: "Its servers answer again, and its tasks go on." };

export async function defaultPolicyView({ roles, refresh }) {
  const shown = await getWithTag("/policy");
  const policy = shown.value;
  async function onSubmit(values) {
    await saveDefaultPolicy(shown, values);
    await refresh();
    toast("Saved the default policy.");
  }
  const about = "It bounds what tenants' administrators can set. A tenant's own policy replaces it setting by setting.";
  const body = roles.isOperator
    ? card(
        { title: "For all tenants", aside: h("small", {}, TIGHTENING) },
        policyForm({ policy, reload: refresh, onSubmit }),
      )
    : card({ title: "For all tenants" }, policyFacts(policy));
  return page({ title: "Default policy" }, h("p", { class: "muted" }, about), body);
}

export async function policyTab({ path, item, roles, refresh }) {
  const own = item.policy ?? {};
  const effective = policyFacts(item.effective_policy, own);
  if (!roles.isOperator) return card({ title: "Policy, set by the operator" }, effective);

  async function save(values, done) {
    await saveTenant(path, item, { policy: { ...own, ...values } });
    await refresh();
    toast(done);
  }
  const { label, kind, text, suspended } = isSuspended(item) ? RESUME : SUSPEND;
  function confirm() {
    const onSubmit = () => save({ suspended }, `${suspended ? "Suspended" : "Resumed"} ${item.name}.`);
    ask({ title: `${label} ${item.name}?`, text, submit: label, kind, reload: refresh, onSubmit });
  }
  const onSubmit = (values) => save(values, "Saved the policy.");
  return [
    card({ title: "Policy in effect", aside: button(label, confirm, kind) }, effective),
    card(
      { title: "Its own policy", aside: h("small", {}, TIGHTENING) },
      policyForm({ policy: own, defaults: await get("/policy"), reload: refresh, onSubmit }),
    ),
  ];
}

/** For each page within a tenant. */
export function suspensionNotice({ owner, roles, may }) {
  if (!isSuspended(owner)) return null;
  const forAdministrators = may.revoke && !roles.isOperator;
  return notice(
    "bad",
    h("strong", {}, `${owner.name} is suspended`),
    h(
      "p",
      {},
      "Its calls are refused and its tasks wait, until the operator resumes it.",
      forAdministrators && " You can read, and revoke keys and connections, but change nothing else.",
    ),
  );
}
