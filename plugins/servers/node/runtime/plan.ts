// What the build and the runtime tell each other.

export interface Plan {
  /** The server's main file, as a path in the plugin's files. */
  entry: string;
  args: string[];
  /** The modules to load into the snapshot. */
  preload: string[];
  /** The first attempt is never kept, so that there always are findings. */
  isFirstAttempt: boolean;
  /** Where the server may take Streamable HTTP, the likeliest first. */
  httpPaths: string[];
}

export interface Findings {
  /** The modules to try next. */
  preload: string[];
  /** The environment variables that modules read while they loaded. */
  variablesRead: string[];
  /** For each of Node's modules, the functions that the runtime lacks. */
  missing: Record<string, string[]>;
}
