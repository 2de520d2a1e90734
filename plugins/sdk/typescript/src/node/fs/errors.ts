// WASI's error codes as Node's system errors.

const ERRORS: Record<string, [code: string, errno: number, text: string]> = {
  access: ["EACCES", 13, "permission denied"],
  "bad-descriptor": ["EBADF", 9, "bad file descriptor"],
  exist: ["EEXIST", 17, "file already exists"],
  "file-too-large": ["EFBIG", 27, "file too large"],
  "insufficient-space": ["ENOSPC", 28, "no space left on device"],
  invalid: ["EINVAL", 22, "invalid argument"],
  "is-directory": ["EISDIR", 21, "illegal operation on a directory"],
  "name-too-long": ["ENAMETOOLONG", 36, "name too long"],
  "no-entry": ["ENOENT", 2, "no such file or directory"],
  "not-directory": ["ENOTDIR", 20, "not a directory"],
  "not-empty": ["ENOTEMPTY", 39, "directory not empty"],
  "not-permitted": ["EPERM", 1, "operation not permitted"],
  "cross-device": ["EXDEV", 18, "cross-device link not permitted"],
  quota: ["EDQUOT", 122, "disk quota exceeded"],
  "read-only": ["EROFS", 30, "read-only file system (only /tmp is writable)"],
  unsupported: ["ENOTSUP", 95, "operation not supported"],
};

export function systemError(wasiCode: string, syscall: string, path?: string): NodeJS.ErrnoException {
  const [code, errno, text] = ERRORS[wasiCode] ?? ["EIO", 5, wasiCode];
  const error = new Error(`${code}: ${text}, ${syscall}${path === undefined ? "" : ` '${path}'`}`);
  return Object.assign(error, { errno: -errno, code, syscall }, path !== undefined && { path });
}

/** Runs calls to the host. The bindings throw an error code as the `payload` of an error. */
export function attempt<T>(syscall: string, path: string | undefined, action: () => T): T {
  try {
    return action();
  } catch (error) {
    const { payload } = error as { payload?: unknown };
    throw typeof payload === "string" ? systemError(payload, syscall, path) : error;
  }
}

export function hasCode(error: unknown, code: string): boolean {
  return (error as NodeJS.ErrnoException).code === code;
}
