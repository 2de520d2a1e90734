// OpenAPI documents as plugins, on two nodes and against an API on loopback.

import { after, before, describe } from "node:test";

import { Api } from "./openapi/api.js";
import { calling } from "./openapi/calling.js";
import { credentials } from "./openapi/credentials.js";
import { pushing } from "./openapi/pushing.js";
import { Company } from "./support/company.js";

const company = new Company();
const api = new Api();
before(() => Promise.all([company.start(), api.start()]));
after(() => Promise.all([company.stop(), api.stop()]));

for (const part of [pushing, calling, credentials]) {
  describe(part.name, () => part({ company, daemon: company.nodes[0], api }));
}
