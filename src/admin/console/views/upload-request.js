// Uploading a file, perhaps under a new prefix. `plugin` is the view of the plugin at `path`, unless it is new.

import { withQuery } from "../address.js";
import { IF_ABSENT, ifMatch, request } from "../api.js";
import { savePlugin } from "../settings.js";

function sendFile(path, plugin, { file, stage, grant, signature }) {
  const condition = plugin ? ifMatch(plugin.etag) : IF_ABSENT;
  const headers = { ...condition.headers, ...(signature && { "berth-signature": signature }) };
  // As text, so that a stage of 0 is not left out.
  const url = withQuery(path, { stage: stage?.toString(), grant });
  return request("PUT", url, file, { headers });
}

function setPrefix(path, plugin, prefix) {
  return plugin ? savePlugin(path, plugin, { prefix }) : request("PUT", `${path}/settings`, { prefix }, IF_ABSENT);
}

function takeBackPrefix(path, plugin, prefixed) {
  if (plugin) return savePlugin(path, prefixed, { prefix: plugin.settings.prefix });
  return request("DELETE", path, undefined, ifMatch(prefixed.etag));
}

/** Returns the plugin's new view. A prefix is a setting, so it is stored first, and taken back if the upload fails. */
export async function upload(path, plugin, { prefix, ...content }) {
  if (prefix === undefined || prefix === plugin?.settings.prefix) return sendFile(path, plugin, content);
  const prefixed = await setPrefix(path, plugin, prefix);
  try {
    return await sendFile(path, prefixed, content);
  } catch (error) {
    await takeBackPrefix(path, plugin, prefixed).catch(() => (error.advice = `It keeps the prefix ${prefix}.`));
    throw error;
  }
}
