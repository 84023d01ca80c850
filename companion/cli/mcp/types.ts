import type { Image } from '../../protocol/shapes';

export type Arguments = Record<string, unknown>;

export interface ToolResult {
  text: string;
  image?: Image;
  /** The list of tools may have changed. */
  changesTools?: boolean;
}
