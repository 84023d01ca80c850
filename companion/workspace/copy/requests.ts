/** Something that works for the user and may not in a sandbox. */
export interface Gap {
  /** What is missing, and how to fix that. */
  message: string;
  /** It is no gap in a sandbox that can see all of these. They are absolute, or from the project's top. */
  paths?: string[];
  /** Nor is it one where this network preset is allowed, or this variable is set. */
  preset?: string;
  variable?: string;
  isFixedBySetup?: boolean;
}

export interface HomeRequest {
  /** No command has run in its sandbox yet. */
  homeDir: string;
  /** If given, stores are brought only for these. */
  programs?: string[];
  signal: AbortSignal;
}
