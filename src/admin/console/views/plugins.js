import { segment } from "../api.js";
import { badge } from "../ui/feedback.js";
import { digest } from "../ui/format.js";
import { button, card, link, row } from "../ui/page.js";
import { pagedTable } from "../ui/table.js";
import { warningsBadge } from "../ui/warnings.js";
import { offersSummary } from "./offers.js";
import { heldVersion } from "./source.js";
import { askForPlugin } from "./upload.js";

export function releaseBadges(plugin) {
  const { version, staged, source } = plugin;
  const held = heldVersion(plugin);
  return [
    version === null ? badge("plain", "No version") : badge("good", `v${version} active`),
    staged && badge("info", `v${staged.version} staged for ${staged.percent}%`),
    held && badge("warn", `v${held} held`),
    source?.error && badge("bad", "Reading failed"),
  ];
}

export async function pluginsTab({ path, may, refresh }) {
  const columns = {
    Name: ({ name }) => link(`${path}/plugins/${segment(name)}`, name),
    Version: (plugin) => row(releaseBadges(plugin), warningsBadge(plugin)),
    Digest: (plugin) => plugin.digest && digest(plugin.digest),
    Offers: ({ offers }) => offersSummary(offers),
  };
  const whenEmpty = "No plugins yet. Upload a WebAssembly component, an OpenAPI document or a remote server's URL.";
  const plugins = await pagedTable(`${path}/plugins`, columns, whenEmpty, { search: "Name" });
  const upload = button("Upload a plugin", () => askForPlugin({ serverPath: path, may, refresh }), "primary");
  return card({ title: "Plugins", aside: may.deploy && upload }, plugins.node);
}
