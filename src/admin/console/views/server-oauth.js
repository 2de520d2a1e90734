// The fields for a server's `oauth` settings.

import { groupField, listField, textField } from "../ui/form.js";

/** The claims that a server can look for elsewhere than its issuers do. */
const CLAIMS = { groups: "Groups", scopes: "Scopes", email: "E-mail address", username: "User name", name: "Name" };

function claimsField(claims = {}) {
  const fields = Object.entries(CLAIMS).map(([name, label]) => [
    name,
    textField(`${label} claim`, { value: claims[name], optional: true, placeholder: "As for the issuer" }),
  ]);
  const hint = "A claim's name, or a path like realm_access.roles.";
  return groupField("Where tokens have their claims", Object.fromEntries(fields), { hint });
}

export function oauthField(oauth) {
  return groupField("OAuth", {
    issuers: listField("Issuers", { value: oauth.issuers, hint: "None means all that are trusted for callers." }),
    audiences: listField("Audiences", { value: oauth.audiences, hint: "Accepted besides the server's URL." }),
    scopes: listField("Required scopes", { value: oauth.scopes, hint: "Every token needs them." }),
    advertised_scopes: listField("Advertised scopes", {
      value: oauth.advertised_scopes,
      hint: "What clients are told to ask for; {url} is the server's URL. None means the issuers' and the rules'.",
    }),
    claims: claimsField(oauth.claims),
  });
}

/** The stored settings with what `oauthField` read. */
export function mergeOauth(stored, edited) {
  return { ...stored, ...edited, claims: { ...stored.claims, ...edited.claims } };
}
