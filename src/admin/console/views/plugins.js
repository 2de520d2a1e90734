import { segment } from "../api.js";
import { badge, warningsBadge } from "../ui/feedback.js";
import { counted, digest } from "../ui/format.js";
import { button, card, link, row } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";
import { askForPlugin } from "./upload.js";

const NOUNS = {
  tools: "tool",
  prompts: "prompt",
  resources: "resource",
  resource_templates: "template",
  skills: "skill",
};

function summary(offers) {
  const lists = Object.entries(NOUNS).filter(([list]) => offers[list].length > 0);
  const parts = lists.map(([list, noun]) => counted(offers[list].length, noun));
  return [...parts, ...(offers.is_filter ? ["a filter"] : [])].join(", ") || "Nothing";
}

export function releaseBadges({ version, staged }) {
  return [
    version === null ? badge("plain", "No version") : badge("good", `v${version} active`),
    staged && badge("info", `v${staged.version} staged for ${staged.percent}%`),
  ];
}

export async function pluginsTab({ path, may, refresh }) {
  const columns = {
    Name: ({ name }) => link(`${path}/plugins/${segment(name)}`, name),
    Version: (plugin) => row(releaseBadges(plugin), warningsBadge(plugin)),
    Digest: (plugin) => plugin.digest && digest(plugin.digest),
    Offers: ({ offers }) => summary(offers),
  };
  const plugins = await pagedTable(`${path}/plugins`, columns, "No plugins yet. Upload a WebAssembly component.", {
    search: "Name",
  });
  const upload = button("Upload a plugin", () => askForPlugin({ serverPath: path, may, refresh }), "primary");
  return card({ title: "Plugins", aside: may.deploy && upload }, plugins.node);
}
