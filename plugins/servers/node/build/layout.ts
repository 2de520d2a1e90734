// The plugin's files. The server's own folder is /app, and each of its packages is in /app/node_modules.

import { copyFileSync, mkdirSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";

import { ancestors, BuildError, filesIn, isFile, isInside, type Manifest, readManifest, totalBytes } from "./files.ts";

const MAX_BYTES = 64 << 20;
/** What a server does not read, or must not take along unasked. */
const LEFT_OUT = /(\.(wasm|node|map|d\.[cm]?ts|tsbuildinfo|pem|key|p12|pfx|env)|[\\/]package-lock\.json)$/;
const CODE = /\.[cm]?[jt]sx?$/;

export interface Package {
  name: string;
  folder: string;
  manifest: Manifest;
  /** Its folder in the plugin. */
  mount: string;
}

export class Layout {
  readonly own: Package;
  readonly #packages = new Map<string, Package>();
  readonly #byFolder = new Map<string, Package>();

  constructor(root: string, manifest: Manifest) {
    this.own = { name: manifest.name ?? basename(root), folder: root, manifest, mount: "/app" };
  }

  packageOf(file: string): Package {
    const { own } = this;
    if (isInside(own.folder, file) && !relative(own.folder, file).split(sep).includes("node_modules")) return own;
    const found = this.#byFolder.get(dirname(file)) ?? this.#find(dirname(file));
    this.#byFolder.set(dirname(file), found);
    return found;
  }

  #find(start: string): Package {
    const isTop = (folder: string): boolean => /[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/@][^\\/]*$/.test(folder);
    const folders = ancestors(start);
    const folder = folders.find(isTop) ?? folders.find((other) => isFile(join(other, "package.json"))) ?? start;
    const known = this.#packages.get(folder);
    if (known) return known;
    const manifest = readManifest(folder);
    const name = manifest.name ?? basename(folder);
    const copies = [...this.#packages.values()].filter((other) => other.name === name).length;
    const found = { name, folder, manifest, mount: `/app/node_modules/${name}${copies > 0 ? `~${copies}` : ""}` };
    this.#packages.set(folder, found);
    return found;
  }

  /** Where a file is in the plugin. */
  pathOf(file: string): string {
    const { folder, mount } = this.packageOf(file);
    return `${mount}/${relative(folder, file).replaceAll(sep, "/")}`;
  }

  /** Copies the server's own files, and the data files of the packages that look for theirs. Returns them. */
  copyFiles(own: string[], packages: Iterable<Package>, target: string): string[] {
    const data = [...packages]
      .filter((found) => found !== this.own && found.folder.includes("node_modules"))
      .flatMap(({ folder }) => filesIn(folder).filter((file) => !CODE.test(file) && !file.endsWith(".md")));
    const files = [...own, ...data].filter((file) => !LEFT_OUT.test(file));
    if (totalBytes(files) > MAX_BYTES) {
      const largest = files.toSorted((a, b) => totalBytes([b]) - totalBytes([a])).slice(0, 3);
      throw new BuildError(`The server's files have over ${MAX_BYTES >> 20} MiB. The largest: ${largest.join(", ")}`);
    }
    mkdirSync(join(target, "app"), { recursive: true });
    for (const file of files) {
      const copy = join(target, this.pathOf(file));
      mkdirSync(dirname(copy), { recursive: true });
      copyFileSync(file, copy);
    }
    return files;
  }
}
