/** How one kind of spare is made ahead of need, and brought up to date as it is taken. */
export interface Recipe {
  /** Spares with the same name can stand in for each other. */
  name: string;
  /** Begins one in `dir`. Undefined if none can be made. */
  plan(dir: string, signal: AbortSignal): Promise<Plan | undefined>;
  /** Makes the spare equal to what a fresh copy would be now. If it returns false or throws, the spare is dropped. */
  update(dir: string, signal?: AbortSignal): Promise<boolean>;
}

export interface Plan {
  /** Of each file and folder, in bytes. */
  sizes: number[];
  fill(): Promise<void>;
}

/** The part of a spare that is handed out. Its recipe keeps notes beside that. */
export function filesDirOf(dir: string): string {
  return `${dir}/files`;
}
