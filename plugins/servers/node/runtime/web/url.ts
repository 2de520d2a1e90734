// URL and URLSearchParams are whatwg-url's. It takes a step for each character, so the usual cases get shortcuts.

import { URL, URLSearchParams } from "whatwg-url";
import parser from "whatwg-url/lib/url-state-machine.js";
import forms from "whatwg-url/lib/urlencoded.js";

const LABEL = "(?!xn--)[a-z0-9_-]+";
const OCTET = "(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
/** A name whose last label cannot be a number, or an IPv4 address in its usual form. */
const HOST = `(?:${LABEL}\\.)*(?=[a-z])${LABEL}|(?:${OCTET}\\.){3}${OCTET}`;
/** Segments that need no escaping, and are not `.` or `..`. */
const PATH = "(?:/(?!\\.|%2[eE])[\\w.~!$&'()*+,;=:@%-]*)*";
const QUERY = "[\\w.~!$&()*+,;=:@%/?[\\]-]*";
const PLAIN = new RegExp(`^(https?)://(${HOST})(?::([1-9]\\d{0,4}))?(${PATH})(?:\\?(${QUERY}))?$`);
const DEFAULT_PORTS: Record<string, number> = { http: 80, https: 443 };

const parseFully = parser.basicURLParse;
parser.basicURLParse = (input, options) => {
  const match = options?.stateOverride === undefined && PLAIN.exec(input);
  if (!match) return parseFully(input, options);
  const [, scheme = "", host, digits, path = "", query = null] = match;
  const port = Number(digits ?? DEFAULT_PORTS[scheme]);
  if (port > 65535) return null;
  return {
    scheme,
    username: "",
    password: "",
    host,
    port: port === DEFAULT_PORTS[scheme] ? null : port,
    path: path.slice(1).split("/"),
    query,
    fragment: null,
  };
};

function encodeField(text: string): string {
  const escape = (mark: string): string => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text)
    .replaceAll("%20", "+")
    .replace(/[!'()~]/g, escape);
}

function decodePair(pair: string): [string, string] {
  const [name = "", ...value] = pair.replaceAll("+", " ").split("=");
  return [decodeURIComponent(name), decodeURIComponent(value.join("="))];
}

forms.serializeUrlencoded = (pairs) => pairs.map((pair) => `${encodeField(pair[0])}=${encodeField(pair[1])}`).join("&");

const parseLeniently = forms.parseUrlencodedString;
forms.parseUrlencodedString = (query) => {
  try {
    return query.split("&").filter(Boolean).map(decodePair);
  } catch {
    return parseLeniently(query);
  }
};

/** The same, with the code that Node gives a failure. */
const NodeUrl = new Proxy(URL, {
  construct(target, args: unknown[], newTarget): object {
    try {
      return Reflect.construct(target, args, newTarget) as object;
    } catch {
      throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input: args[0] });
    }
  },
});

export default { URL: NodeUrl, URLSearchParams };
