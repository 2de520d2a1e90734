import url from "unenv/node/url";

import path from "./path.ts";

function fileURLToPath(given: string | URL): string {
  const { protocol, pathname } = new URL(given);
  if (protocol !== "file:") {
    throw Object.assign(new TypeError("The URL must be of scheme file"), { code: "ERR_INVALID_URL_SCHEME" });
  }
  return decodeURIComponent(pathname);
}

function pathToFileURL(given: string): URL {
  const absolute = path.resolve(given).replace(/(?<!\/)$/, given.endsWith("/") ? "/" : "");
  return new URL(`file://${absolute.replace(/[%?#\\\n\r\t]/g, encodeURIComponent)}`);
}

function urlToHttpOptions(given: URL): object {
  const { protocol, hostname, port, pathname, search, hash, href, username, password } = given;
  return {
    ...{ protocol, hostname: hostname.replace(/^\[|\]$/g, ""), pathname, search, hash, href, path: pathname + search },
    ...(port && { port: Number(port) }),
    ...((username || password) && { auth: `${decodeURIComponent(username)}:${decodeURIComponent(password)}` }),
  };
}

export default { ...url, fileURLToPath, pathToFileURL, urlToHttpOptions };
