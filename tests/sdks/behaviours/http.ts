// What a mainstream HTTP client would send and return, within the grants.

import assert from "node:assert/strict";
import { before, describe, it } from "node:test";

import { Site } from "../support/site.ts";
import type { Subject } from "./subject.ts";

export function http(s: Subject): void {
  describe("HTTP", () => {
    const [site, allowed, denied] = [new Site(), new Site(), new Site()];
    before(async () => {
      await Promise.all([site.start(), allowed.start(), denied.start()]);
      await s.configure({ allowed_hosts: [site.origin, allowed.origin] });
    });
    const redirect = (to: string): string => `${site.origin}/redirect?to=${encodeURIComponent(to)}`;

    it("sends a User-Agent, and the length of a body", async () => {
      await s.text("get", { url: `${site.origin}/hello` });
      assert.ok(site.last.headers["user-agent"]);
      for (const body of ["", "é".repeat(70_000)]) {
        await s.text("post", { url: `${site.origin}/echo`, body });
        assert.equal(site.last.headers["content-length"], String(Buffer.byteLength(body)));
        assert.equal(site.last.headers["transfer-encoding"], undefined);
      }
    });

    it("asks for gzip and decodes it", async () => {
      assert.equal(await s.text("get", { url: `${site.origin}/gzip` }), "200 unpacked é");
      assert.match(site.last.headers["accept-encoding"] ?? "", /gzip/);
    });

    it("follows a redirect to an allowed host, unless it is told not to", async () => {
      const url = redirect(`${allowed.origin}/hello`);
      assert.equal(await s.text("get", { url }), "200 hello");
      assert.equal(await s.text("get", { url, follow: false }), "302 moved");
      assert.equal(allowed.requests, 1);
    });

    it("names the setting that would allow a denied host, after a redirect too", async () => {
      for (const url of [denied.origin, redirect(denied.origin)]) {
        const refusal = await s.error("get", { url });
        assert.match(refusal, /allowed_hosts/);
        assert.ok(refusal.includes(denied.origin), refusal);
      }
      assert.equal(denied.requests, 0);
    });

    it("gives up on a head or a body that does not come", async () => {
      for (const path of ["/silence", "/stall"]) {
        const failure = await s.error("get", { url: site.origin + path, timeout_ms: 200 });
        assert.match(failure, /time/i);
        assert.doesNotMatch(failure, /deadline/);
      }
    });

    it("fails no call of hundreds", async () => {
      for (let call = 0; call < 300; call += 1) {
        assert.equal(await s.text("get", { url: `${site.origin}/hello` }), "200 hello");
      }
    });

    it("makes hundreds of requests in one call", async () => {
      assert.equal(await s.text("get_many", { url: `${site.origin}/hello`, times: 600 }), "3000");
    });

    it("reads a large body", async () => {
      const size = 20 << 20;
      assert.equal(await s.text("get_many", { url: `${site.origin}/bytes?size=${size}`, times: 1 }), String(size));
    });
  });
}
