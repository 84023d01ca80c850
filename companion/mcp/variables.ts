import { SandporchError } from '../protocol/errors';

const REFERENCE = /\$\{([^{}]*)\}/;

export interface Reference {
  name: string;
  fallback?: string;
}

/** Splits a text into its plain parts and its references: `${NAME}`, `${env:NAME}` and `${NAME:-fallback}`. */
export function splitReferences(text: string): (string | Reference)[] {
  return text.split(REFERENCE).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part === '/' || part === 'pathSeparator') return '/';
    const [, name, fallback] = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/s.exec(part) ?? [];
    if (name !== undefined) return { name: name === 'userHome' ? 'HOME' : name, fallback };
    if (part.startsWith('input:')) {
      const variable = part.slice('input:'.length).replace(/\W/g, '_').toUpperCase();
      const way = `Write \${env:${variable}} in its place, and set that variable.`;
      throw new SandporchError('setup', `Only VS Code can ask you for \${${part}}. ${way}`);
    }
    throw new SandporchError('setup', `Sandporch cannot fill in \${${part}}. Use a variable, as in \${env:NAME}.`);
  });
}

/** Follows the name of a variable that a server in the sandbox refers to. */
export const NOT_SET = 'is not set in the sandbox. Name it under "secrets" or "env" in the settings.';
