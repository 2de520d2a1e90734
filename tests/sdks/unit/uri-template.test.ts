// The TypeScript SDK must pick the template that the host picked.

import assert from "node:assert/strict";
import { it } from "node:test";

import { UriTemplate } from "../../../plugins/sdk/typescript/src/uri-template.ts";

const CASES: [template: string, uri: string, variables: object | undefined][] = [
  ["note://{name}", "note://a%20b,c", { name: "a b,c" }],
  ["note://{name}", "note://a/b", undefined],
  ["note://{name}", "note://", undefined],
  ["f:///{+p}.md{?v}", "f:///a.md/b.md?v=1", { p: "a.md/b", v: "1" }],
  ["t://{a}/data", "t://1/data/more", undefined],
  ["t://find{?q,n}", "t://find?q=a+b&other=1", { q: "a b" }],
  ["t://x{/a}", "t://x/1/2", undefined],
  ["t://x{/a}/{b}", "t://x/1/2", { a: "1", b: "2" }],
  ["t://x{/a}/{b}", "t://x/2", { b: "2" }],
  ["t://x{/a}{/b}", "t://x/1/2", { a: "1", b: "2" }],
  ["t://x{/a*,b}/end", "t://x/1/2/3/end", { a: ["1", "2"], b: "3" }],
  ["t://{name}{.ext}", "t://a.b.md", { name: "a.b", ext: "md" }],
  ["t://x{/p*}{.ext}", "t://x/a.b/c.md", { p: ["a.b", "c"], ext: "md" }],
  ["t://{m}{;x,y}", "t://m;y=2;x", { m: "m", x: "", y: "2" }],
  ["t://x{?a}{&b}{#c}", "t://x?b=2&a=1#3", { a: "1", b: "2", c: "3" }],
  ["t://x?a={a}{&b}", "t://x?a=1&b=2", { a: "1", b: "2" }],
  ["t://x{?n,by*}", "t://x?n=1&k=v", { n: "1", by: { k: "v" } }],
  ["t://{id:1}/{id}", "t://é/été", { id: "été" }],
  ["t://{id:2}", "t://abc", undefined],
  ["t://über/{x}", "T://%c3%bcber/%2541%", { x: "%41%" }],
  ["{+any}", "a://b", { any: "a://b" }],
];

it("matches every operator and modifier of RFC 6570", () => {
  for (const [template, uri, variables] of CASES)
    assert.deepEqual(new UriTemplate(template).match(uri), variables, uri);
});
