import { create, ifMatch, request, segment } from "../api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/feedback.js";
import { areaField, textField } from "../ui/form.js";
import { time } from "../ui/format.js";
import { actions, button, card } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";

const SEALED = "It is sealed in the store and never shown again.";

const valueField = () => areaField("Value", { required: true, class: "mono", autocomplete: "off" });

export async function secretsTab({ path, may, refresh }) {
  const pathOf = (name) => `${path}/secrets/${segment(name)}`;
  function finish(done) {
    toast(done);
    refresh();
  }
  function add() {
    ask({
      title: "New secret",
      text: SEALED,
      fields: { name: textField("Name", { required: true }), value: valueField() },
      submit: "Save",
      async onSubmit({ name, value }) {
        await create(pathOf(name), { value });
        finish(`Saved ${name}.`);
      },
    });
  }
  function replace({ name, etag }) {
    ask({
      title: `Replace ${name}`,
      text: `Plugins get the new value from their next call on. ${SEALED}`,
      fields: { value: valueField() },
      submit: "Save",
      reload: refresh,
      async onSubmit({ value }) {
        await request("PUT", pathOf(name), { value }, ifMatch(etag));
        finish(`Saved ${name}.`);
      },
    });
  }
  function remove({ name, etag }) {
    ask({
      title: `Delete ${name}?`,
      text: "Plugins can no longer use it.",
      submit: "Delete",
      kind: "danger",
      reload: refresh,
      async onSubmit() {
        await request("DELETE", pathOf(name), undefined, ifMatch(etag));
        finish(`Deleted ${name}.`);
      },
    });
  }
  const buttons = (secret) =>
    actions(
      button("Replace", () => replace(secret)),
      button("Delete", () => remove(secret), "danger"),
    );
  const columns = {
    Name: ({ name }) => h("code", {}, name),
    "Last set": (secret) => time(secret.updated_at),
    Actions: may.manage && buttons,
  };
  const secrets = await pagedTable(`${path}/secrets`, columns, "No secrets yet.", { search: "Name" });
  return card({ title: "Secrets", aside: may.manage && button("New secret", add, "primary") }, secrets.node);
}
