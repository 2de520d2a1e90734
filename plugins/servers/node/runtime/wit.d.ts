// What the component imports, as componentize-qjs presents it. A function that fails throws an error with a `payload`.

declare module "berth:runtime/http@1.0.0" {
  export interface Request {
    method: string;
    url: string;
    headers: [string, string][];
    body: Uint8Array;
    followRedirects: boolean;
    decompress: boolean;
    timeoutMs: number | null;
  }
  export interface Head {
    status: number;
    url: string;
    headers: [string, string][];
  }
  export interface Failure {
    cause: "invalid" | "denied" | "timeout" | "connection" | "tls" | "redirects" | "decoding" | "too-large";
    message: string;
  }
  export interface Event {
    id: number;
    head: Head | null;
    body: Uint8Array;
    done: boolean;
    error: Failure | null;
  }
  const http: {
    start(request: Request): number;
    wait(timeoutMs: number | null): Event[];
    cancel(id: number): void;
  };
  export default http;
}

declare module "berth:runtime/environment@1.0.0" {
  const environment: { variables(): [string, string][] };
  export default environment;
}

declare module "wasi:cli/stderr@0.2.12" {
  const stderr: { getStderr(): { blockingWriteAndFlush(bytes: Uint8Array): void } };
  export default stderr;
}

declare module "wasi:random/random@0.2.12" {
  const random: { getRandomBytes(length: bigint): Uint8Array };
  export default random;
}

declare module "wasi:filesystem/preopens@0.2.12" {
  export interface Status {
    type: string;
    size: bigint;
    dataModificationTimestamp: { seconds: bigint; nanoseconds: number } | null;
  }
  export interface Entry {
    type: string;
    name: string;
  }
  type Flags = Record<string, boolean>;
  export interface Descriptor extends Disposable {
    openAt(pathFlags: Flags, path: string, openFlags: Flags, access: Flags): Descriptor;
    stat(): Status;
    statAt(pathFlags: Flags, path: string): Status;
    read(length: bigint, offset: bigint): [Uint8Array, boolean];
    write(bytes: Uint8Array, offset: bigint): bigint;
    setSize(size: bigint): void;
    readDirectory(): { readDirectoryEntry(): Entry | null } & Disposable;
    createDirectoryAt(path: string): void;
    removeDirectoryAt(path: string): void;
    unlinkFileAt(path: string): void;
    renameAt(from: string, folder: Descriptor, to: string): void;
  }
  const preopens: { getDirectories(): [Descriptor, string][] };
  export default preopens;
}
