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
  /** Node's functions for which the server looks before it calls them, as `module.name`. */
  optional: string[];
  /** For the names that `require` may be given at run time, the paths of their files. */
  resolutions: [string, string][];
}

export interface Findings {
  /** The modules to try next. */
  preload: string[];
  /** The environment variables that modules read while they loaded. */
  variablesRead: string[];
  /** Node's functions that the runtime lacks, as `module.name`. */
  missing: string[];
}
