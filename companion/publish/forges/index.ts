import { FORGE_KINDS, type ForgeKind } from '../../protocol/forges';
import { gitea } from './gitea';
import { github } from './github';
import { gitlab } from './gitlab';
import type { ForgeType } from './types';

export const FORGE_TYPES: Record<ForgeKind, ForgeType> = { github, gitlab, gitea };

export function kindOfHost(host: string): ForgeKind | undefined {
  return FORGE_KINDS.find((kind) => FORGE_TYPES[kind].knownHosts.test(host));
}
