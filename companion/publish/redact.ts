const MAX_MESSAGE_CHARS = 1500;

/** Keeps credentials, and whatever could steer a terminal, out of messages that quote git or a server. */
export class Redactor {
  private readonly secrets = new Set<string>();

  hide(...secrets: string[]): void {
    for (const secret of secrets.filter(Boolean)) this.secrets.add(secret).add(encodeURIComponent(secret));
  }

  clean(text: string): string {
    let cleaned = text.replace(/\b(https?:\/\/)[^\s/]*@/gi, '$1');
    for (const secret of this.secrets) cleaned = cleaned.replaceAll(secret, '***');
    cleaned = cleaned.replace(/[\s\p{Cc}\p{Cf}]+/gu, ' ').trim();
    return cleaned.length > MAX_MESSAGE_CHARS ? `${cleaned.slice(0, MAX_MESSAGE_CHARS)}…` : cleaned;
  }
}
