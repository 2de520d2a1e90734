// The field for a tenant's `signing_keys`.

import { areaField, FieldError } from "../ui/form.js";
import { rowsField } from "../ui/rows.js";

const BEGIN = "-----BEGIN PUBLIC KEY-----";
const PUBLIC_KEY = /-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/g;

/** Reads as a list, since one file can hold several keys. */
function keyField(stored) {
  const area = areaField("Public key", { value: stored, class: "mono", placeholder: BEGIN });
  function read() {
    const text = area.read();
    if (text === stored) return [stored];
    if (text.includes("PRIVATE KEY")) {
      throw new FieldError(area.control, "That is a private key, and it was not sent. Paste the public one.");
    }
    const keys = text.match(PUBLIC_KEY);
    if (!keys) throw new FieldError(area.control, `Paste the whole public key, from ${BEGIN} to its END line.`);
    return keys.map((key) => `${key}\n`);
  }
  return { node: area.node, read };
}

export function signingKeysField(keys) {
  const rows = rowsField("Signing keys", {
    value: keys,
    entryField: keyField,
    noun: "signing key",
    hint: "ECDSA P-256 public keys in PEM, like cosign.pub. If there are any, each upload must be signed by one.",
    none: "None, so uploads need no signature.",
  });
  return { node: rows.node, read: () => rows.read().flat() };
}
