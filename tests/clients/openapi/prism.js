// Stoplight's Prism, a mock that refuses a request unless the document allows it.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { freePort, Program, scratchDirectory } from "../support/programs.js";

/** Valid requests that Prism refuses, by the operation and what Prism says. */
const MISJUDGED = [
  // The digits in a path are both an integer and a string, so no number meets such a oneOf.
  [/^(actions\/.*workflow|repos\/.*pages-deployment)/, /path parameter \w+_id must match exactly one schema in oneOf/],
  // The body may be null, which Prism takes for no body.
  [/^repos\/create-pages-site$/, /Body parameter is required/],
  // It does not read a lone value in a query as an array if that type is within an anyOf.
  [/^patch_task_instance/, /query parameter update_mask must be array/],
];

export function isMisjudged(id, answer) {
  return MISJUDGED.some(([operation, message]) => operation.test(id) && message.test(answer));
}

export class Prism {
  #program;

  /** It serves only these operations, and answers each with its id in `Location`. */
  async start(document, operations) {
    const file = join(scratchDirectory(), "document.json");
    writeFileSync(file, JSON.stringify(excerpt(document, operations)));
    const port = await freePort();
    this.url = `http://127.0.0.1:${port}`;
    this.#program = new Program("prism", ["mock", "--host", "127.0.0.1", "--port", `${port}`, file]);
    await this.#program.until("it was ready", () => this.#program.output.includes("Prism is listening"));
  }

  stop() {
    return this.#program?.stop();
  }
}

/** What says how to make a request stays as it is. Prism would take minutes to load the rest. */
function excerpt(document, operations) {
  const paths = {};
  for (const { id, path, method } of operations) {
    const { parameters, requestBody, security } = document.paths[path][method];
    const responses = { 200: { description: id, headers: { Location: { schema: { type: "string", enum: [id] } } } } };
    paths[path] ??= { parameters: document.paths[path].parameters };
    paths[path][method] = { parameters, requestBody, security, responses };
    spellOutEncoding(requestBody?.content?.["application/x-www-form-urlencoded"]);
  }
  const components = { securitySchemes: document.components.securitySchemes };
  copyReferenced(paths, document.components, components);
  return { openapi: document.openapi, info: document.info, security: document.security, paths, components };
}

/** Prism reads an array in a form only if it has an `encoding`, so this writes out OpenAPI's default. */
function spellOutEncoding(form) {
  for (const [name, { type }] of Object.entries(form?.schema?.properties ?? {})) {
    if (type === "array") (form.encoding ??= {})[name] ??= { style: "form", explode: true };
  }
}

function copyReferenced(value, from, to) {
  if (value === null || typeof value !== "object") return;
  if (typeof value.$ref === "string") {
    const [, , kind, name] = value.$ref.split("/");
    if (!to[kind]?.[name]) {
      (to[kind] ??= {})[name] = from[kind][name];
      copyReferenced(from[kind][name], from, to);
    }
  }
  for (const inner of Object.values(value)) copyReferenced(inner, from, to);
}
