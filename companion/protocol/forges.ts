/** The forges, each with the site that its kind alone stands for. The compiler asks for each one's code in `publish/forges`. */
export const FORGES = {
  github: { label: 'GitHub', url: 'https://github.com' },
  gitlab: { label: 'GitLab', url: 'https://gitlab.com' },
  gitea: { label: 'Gitea or Forgejo', url: undefined },
} as const;

export type ForgeKind = keyof typeof FORGES;
export const FORGE_KINDS = Object.keys(FORGES) as ForgeKind[];

/** An issue's or a pull request's number, or the address of its page. */
export const FORGE_REFERENCE = /^([#!]?[1-9]\d{0,8}|https?:\/\/[^\s@]+)$/i;
