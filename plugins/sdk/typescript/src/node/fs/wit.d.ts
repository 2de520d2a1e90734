// The part of wasi:filesystem that this folder uses, as jco presents it.

declare module "wasi:filesystem/preopens@0.2.12" {
  export type Kind = "directory" | "regular-file" | "symbolic-link" | "unknown";

  export interface Datetime {
    seconds: bigint;
    nanoseconds: number;
  }

  export interface Stat {
    type: Kind;
    linkCount: bigint;
    size: bigint;
    dataModificationTimestamp?: Datetime;
  }

  export interface OpenFlags {
    create?: boolean;
    directory?: boolean;
    exclusive?: boolean;
    truncate?: boolean;
  }

  export interface Entries extends Disposable {
    readDirectoryEntry(): { type: Kind; name: string } | undefined;
  }

  export interface Descriptor extends Disposable {
    openAt(follow: object, path: string, open: OpenFlags, access: { read: boolean; write: boolean }): Descriptor;
    statAt(follow: object, path: string): Stat;
    createDirectoryAt(path: string): void;
    removeDirectoryAt(path: string): void;
    unlinkFileAt(path: string): void;
    renameAt(path: string, to: Descriptor, newPath: string): void;
    stat(): Stat;
    setSize(size: bigint): void;
    read(length: bigint, offset: bigint): [bytes: Uint8Array, isAtEnd: boolean];
    write(bytes: Uint8Array, offset: bigint): bigint;
    readDirectory(): Entries;
  }

  export function getDirectories(): [Descriptor, string][];
}
