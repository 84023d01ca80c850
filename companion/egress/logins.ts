import { type HeldSecret, isTooWide, type Login, newPlaceholder } from './held-secret';
import { parseRule } from './rules';

/** One file of an installed agent's stored log-in. */
export interface StoredLogin {
  text: string;
  hosts: string[];
  /**
   * Called when the provider has replaced the refresh token, which ends the old one. Without it, the refresh token is
   * never used, so that the user stays logged in.
   */
  onRotated?(before: string, after: string): Promise<void>;
}

/** A credential's name and value, as JSON, YAML, TOML, a form and an environment file write them. */
const FIELD =
  /(?<![\w-])([\w-]*(?:token|key|secret|password)|access|refresh)(["']?\s*[:=]\s*["']?(?:Bearer )?)([\w.~+/=|:!@#$%^*?-]{6,})(?=["'\s,;}&]|$)/gi;
const LONE_TOKEN = /^(\s*)([\w.~+/=|:!@#$%^*?-]{6,})(\s*)$/;
/** Agents read a JSON Web Token's claims, which are of no use without the signature that follows them. */
const CLAIMS = /^eyJ[\w-]+\.[\w-]+\.(?=[\w-]+$)/;

/** A log-in whose tokens stay on the host. */
export class HeldLogin implements Login {
  /** The real refresh tokens, by placeholder. */
  private readonly refreshTokens = new Map<string, string>();

  /** Its tokens are added to `secrets`, which the proxy fills in. */
  constructor(
    private readonly stored: StoredLogin,
    private readonly secrets: HeldSecret[],
  ) {}

  /** The text with a placeholder for each token: the log-in's own file, or a provider's answer with new tokens. */
  mask(text: string): string {
    const [, before, token, after] = LONE_TOKEN.exec(text) ?? [];
    if (token && !text.match(FIELD)) return before + this.hold('token', token) + after;
    return text.replace(FIELD, (whole, name: string, between: string, value: string) =>
      /^(\d+|https?:.*)$/.test(value) ? whole : name + between + this.hold(name, value),
    );
  }

  refreshTokenFor(shown: string): string | undefined {
    return this.stored.onRotated && this.refreshTokens.get(shown);
  }

  async rotated(before: string, after: string): Promise<void> {
    await this.stored.onRotated?.(before, after);
  }

  private hold(name: string, token: string): string {
    const claims = CLAIMS.exec(token)?.[0] ?? '';
    const value = token.slice(claims.length);
    const hosts = this.stored.hosts.flatMap(parseRule).filter((rule) => !isTooWide(rule));
    const known = this.secrets.find((secret) => secret.login === this && secret.value === value);
    const placeholder = known?.placeholder ?? newPlaceholder();
    if (!known) this.secrets.push({ name: `${name} of your log-in`, value, placeholder, hosts, login: this });
    if (/refresh/i.test(name)) this.refreshTokens.set(claims + placeholder, token);
    return claims + placeholder;
  }
}
