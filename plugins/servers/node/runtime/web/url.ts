// URL and URLSearchParams are whatwg-url's. Its parser takes a step for each character, so plain URLs get a shortcut.

import { URL, URLSearchParams } from "whatwg-url";
import parser from "whatwg-url/lib/url-state-machine.js";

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
