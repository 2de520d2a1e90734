import path from "path-browserify";

// `win32` is there for libraries that take both forms and choose by the platform.
export default Object.assign(path, { posix: path, win32: path, toNamespacedPath: (given: string) => given });
