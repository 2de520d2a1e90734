import assert from "node:assert/strict";

import type { CallToolResult, Client } from "@modelcontextprotocol/client";

import { connect, textOf, Wire } from "../support/clients.ts";
import type { Daemon } from "../support/daemon.ts";

/** The bytes that every fixture uses, in Base64. */
export const BYTES = "/wAB";

/** A server whose one plugin, `fixture`, is written in the SDK under test. */
export class Subject {
  readonly daemon: Daemon;
  readonly server: string;
  readonly wire: Wire;
  client!: Client;

  constructor(daemon: Daemon, server: string) {
    this.daemon = daemon;
    this.server = server;
    this.wire = new Wire(daemon, server);
  }

  async connect(): Promise<void> {
    this.client = await connect(this.daemon, this.server);
  }

  call(name: string, args: Record<string, unknown> = {}): Promise<CallToolResult> {
    return this.client.callTool({ name, arguments: args });
  }

  /** The text of a call that must succeed. */
  async text(name: string, args: Record<string, unknown> = {}): Promise<string> {
    const result = await this.call(name, args);
    assert.ok(!result.isError, textOf(result));
    return textOf(result) ?? "";
  }

  /** The text of a call that must fail. */
  async error(name: string, args: Record<string, unknown> = {}): Promise<string> {
    const result = await this.call(name, args);
    assert.ok(result.isError, `it succeeded: ${textOf(result)}`);
    return textOf(result) ?? "";
  }

  async read(uri: string): Promise<unknown> {
    const [first] = (await this.client.readResource({ uri })).contents;
    return first && "text" in first ? first.text : first;
  }

  async configure(settings: object): Promise<void> {
    await this.daemon.admin("PUT", `/servers/${this.server}/plugins/fixture/settings`, settings);
  }

  logs(): Promise<string> {
    return this.daemon.cli(".", "logs", `acme/${this.server}/fixture`);
  }
}
