/** The forges, as the user interfaces name them. The compiler asks for each one's code in `publish/forges`. */
export const FORGES = {
  github: { label: 'GitHub', tokenVariable: 'GITHUB_TOKEN' },
  gitlab: { label: 'GitLab', tokenVariable: 'GITLAB_TOKEN' },
  gitea: { label: 'Gitea or Forgejo', tokenVariable: 'GITEA_TOKEN' },
} as const;

export type ForgeKind = keyof typeof FORGES;
export const FORGE_KINDS = Object.keys(FORGES) as ForgeKind[];
