import { parseArgs } from "@pkgjs/parseargs";
import inspection from "node-inspect-extracted";
import assert from "unenv/node/assert";
import { MIMEParams, MIMEType } from "unenv/node/util";

import type { Callback } from "../engine/jobs.ts";
import { TextDecoder, TextEncoder } from "../web/encoding.ts";
import process from "./process.ts";

const { inspect, format, formatWithOptions, stripVTControlCharacters } = inspection as unknown as typeof import("util");

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

const TAGS = [
  ...["ArrayBuffer", "SharedArrayBuffer", "DataView", "Date", "RegExp", "Promise", "Map", "Set", "WeakMap", "WeakSet"],
  ...["AsyncFunction", "GeneratorFunction", "CryptoKey", "KeyObject", "Uint8ClampedArray"],
  ...["Int8", "Int16", "Int32", "Uint8", "Uint16", "Uint32", "Float32", "Float64", "BigInt64", "BigUint64"].map(
    (element) => `${element}Array`,
  ),
];
const BOXES = ["Number", "String", "Boolean", "Symbol", "BigInt"];

const hasTag = (tag: string) => (value: unknown) => typeof value !== "string" && tagOf(value) === tag;
const isBoxOf = (tag: string) => (value: unknown) => typeof value === "object" && tagOf(value) === tag;

const types = {
  ...Object.fromEntries(TAGS.map((tag) => [`is${tag}`, hasTag(tag)])),
  ...Object.fromEntries(BOXES.map((tag) => [`is${tag}Object`, isBoxOf(tag)])),
  isBoxedPrimitive: (value: unknown) => typeof value === "object" && BOXES.includes(tagOf(value)),
  isArgumentsObject: hasTag("Arguments"),
  isGeneratorObject: hasTag("Generator"),
  isMapIterator: hasTag("Map Iterator"),
  isSetIterator: hasTag("Set Iterator"),
  isModuleNamespaceObject: hasTag("Module"),
  isNativeError: hasTag("Error"),
  isAnyArrayBuffer: (value: unknown) => value instanceof ArrayBuffer || value instanceof SharedArrayBuffer,
  isArrayBufferView: (value: unknown) => ArrayBuffer.isView(value),
  isTypedArray: (value: unknown) => ArrayBuffer.isView(value) && !(value instanceof DataView),
  // JavaScript cannot tell these.
  isProxy: () => false,
  isExternal: () => false,
};

const custom = Symbol.for("nodejs.util.promisify.custom");

function promisify(original: Callback): unknown {
  if (typeof original !== "function") throw new TypeError('The "original" argument must be of type function');
  if (custom in original) return original[custom];
  return function (this: unknown, ...args: unknown[]) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error: Error | null, value: unknown) => (error ? reject(error) : resolve(value)));
    });
  };
}
promisify.custom = custom;

function callbackify(original: (...args: unknown[]) => Promise<unknown>): Callback {
  return function (this: unknown, ...args) {
    const done = args.pop() as Callback;
    original.apply(this, args).then(
      (value) => process.nextTick(done, null, value),
      (error) => process.nextTick(done, error),
    );
  };
}

function inherits(child: { prototype: object }, parent: { prototype: object }): void {
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

function isDeepStrictEqual(a: unknown, b: unknown): boolean {
  try {
    assert.deepStrictEqual(a, b);
    return true;
  } catch {
    return false;
  }
}

function debuglog(section: string): Callback {
  return (...args) => {
    const isOn = process.env.NODE_DEBUG?.toLowerCase().split(",").includes(section.toLowerCase());
    if (isOn) console.error(`${section.toUpperCase()} ${process.pid}: ${format(...args)}`);
  };
}

export default {
  inspect,
  format,
  formatWithOptions,
  stripVTControlCharacters,
  types,
  promisify,
  callbackify,
  inherits,
  isDeepStrictEqual,
  debuglog,
  debug: debuglog,
  parseArgs,
  MIMEParams,
  MIMEType,
  TextDecoder,
  TextEncoder,
  isArray: Array.isArray,
  _extend: Object.assign,
  deprecate: (original: unknown) => original,
  toUSVString: (text: unknown) => String(text).toWellFormed(),
  // The log is not a terminal.
  styleText: (_style: unknown, text: string) => text,
};
