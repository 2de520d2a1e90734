// The fields for one entry of a plugin's `user_credentials`.

import { listField, selectField, showWhen, textField } from "../ui/form.js";
import { pairsField } from "../ui/rows.js";

export const GRANTS = {
  authorization_code: "Each user connects in a browser",
  token_exchange: "Token exchange",
  on_behalf_of: "On behalf of, as in Entra ID",
};

const NOT_FOR_EXCHANGE = ["authorization_url", "revocation_url"];
const isExchange = (grant) => grant !== "authorization_code";

const CLIENT_AUTH = [
  ["basic", "In the Authorization header"],
  ["post", "In the body"],
];

export function credentialFields({
  grant = "authorization_code",
  header = "Authorization",
  prefix = "Bearer ",
  ...rest
}) {
  const text = (label, name, options) => textField(label, { value: rest[name], optional: true, ...options });
  const fields = {
    name: text("Name", "name", { required: true, hint: "What users see it as. It is part of the redirect URL." }),
    origin: text("Origin", "origin", { required: true, hint: "Gets the token. One host among the allowed hosts." }),
    grant: selectField("Grant", Object.entries(GRANTS), { value: grant }),
    authorization_url: text("Authorization URL", "authorization_url"),
    token_url: text("Token URL", "token_url", { hint: "For an exchange, none means the caller's issuer's." }),
    revocation_url: text("Revocation URL", "revocation_url", {
      hint: "Told of revocations. At the token URL's origin.",
    }),
    client_id: text("Client id", "client_id", { required: true }),
    client_secret: text("Client secret's name", "client_secret", {
      hint: "One of the tenant's secrets. None for a public client.",
    }),
    client_auth: selectField("Send the secret", CLIENT_AUTH, { value: rest.client_auth }),
    scopes: listField("Scopes", { value: rest.scopes }),
    tools: listField("Tools", { value: rest.tools, hint: "Those that need it. None means everything." }),
    header: textField("Header", { value: header, required: true }),
    prefix: textField("Prefix", {
      value: prefix,
      keepsSpaces: true,
      hint: "Put before the token, with any space after it.",
    }),
    parameters: pairsField("Parameters", {
      value: rest.parameters,
      noun: "parameter",
      labels: ["Parameter", "Value"],
      hint: "Further ones for the authorization request or the exchange, like audience.",
    }),
  };
  for (const name of NOT_FOR_EXCHANGE) showWhen(fields.grant, (chosen) => !isExchange(chosen), fields[name]);
  return fields;
}

/** The entry for what the fields read. The URLs that an exchange cannot have go with their fields. */
export function credentialFrom(values) {
  const unset = isExchange(values.grant) ? NOT_FOR_EXCHANGE.map((name) => [name, undefined]) : [];
  return { ...values, ...Object.fromEntries(unset) };
}
