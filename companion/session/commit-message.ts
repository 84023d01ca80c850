import { printable } from '../protocol/report-text';
import { headline } from './text';

const MAX_SUBJECT_CHARS = 72;
const MAX_BODY_CHARS = 20_000;
/** Fewer commits than this show no convention. */
const MIN_SAMPLE = 2;
const TYPED = /^(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\([^)]*\))?!?: /;

/** How a repository's commit messages are written. */
export interface Convention {
  /** Subjects start with a type, as in Conventional Commits. */
  isTyped: boolean;
  isLowerCase: boolean;
  isSignedOff: boolean;
}

export function conventionOf(messages: string[]): Convention {
  const mostly = (test: (message: string) => boolean): boolean =>
    messages.length >= MIN_SAMPLE && messages.filter(test).length >= messages.length * (2 / 3);
  return {
    isTyped: mostly((message) => TYPED.test(message)),
    isLowerCase: mostly((message) => /^\p{Ll}+\s/u.test(message.replace(TYPED, ''))),
    isSignedOff: mostly((message) => /^Signed-off-by: /m.test(message)),
  };
}

/** A commit's subject or a pull request's title, in the repository's convention. `files` hint at its type. */
export function subjectFor(text: string, { isTyped, isLowerCase }: Convention, files: string[] = []): string {
  let subject = headline(text.trim().replace(/^#+\s+/, '')).replace(/(?<!\.)\.$/, '');
  if (TYPED.test(subject)) return subject;
  if (isLowerCase) subject = subject.replace(/^\p{Lu}(?=\p{Ll}+(\s|$))/u, (letter) => letter.toLowerCase());
  return isTyped ? headline(`${typeOf(subject, files)}: ${subject}`) : subject;
}

function typeOf(subject: string, files: string[]): string {
  const only = (pattern: RegExp): boolean => files.length > 0 && files.every((path) => pattern.test(path));
  if (/^work in progress/i.test(subject)) return 'chore';
  if (only(/\.(md|rst|adoc)$|^docs?\//i)) return 'docs';
  if (only(/(^|\/)(tests?|spec|__tests__)\/|[._](test|spec)\.\w+$/)) return 'test';
  if (/\b(fix|bug|fail|error|crash|wrong|broken|correct|repair)/i.test(subject)) return 'fix';
  return /^(refactor|rename|move|simplif|extract|clean)/i.test(subject) ? 'refactor' : 'feat';
}

/** An agent's summary as a commit message. If it has no first line fit for a subject, the task gives one. */
export function messageFromSummary(summary: string, task: string | undefined): string {
  const text = printable(summary).trim();
  const [first = '', ...rest] = text.split('\n');
  const isSubject = first.length <= MAX_SUBJECT_CHARS && (rest.length > 0 || TYPED.test(first)) && !/[:,]$/.test(first);
  if (isSubject || (task === undefined && first.length <= MAX_SUBJECT_CHARS)) return text;
  return `${headline(task ?? text)}\n\n${text}`;
}

export interface MessageParts {
  convention: Convention;
  files: string[];
  /** The agent that did the work. */
  agent?: string;
  /** The user, as `NAME <ADDRESS>`. */
  author?: string;
  /** The one issue that the message may close. */
  issue?: number;
}

/** The whole message, with the subject in the repository's convention and with trailers. */
export function formatMessage(text: string, { convention, files, agent, author, issue }: MessageParts): string {
  const [first = '', ...rest] = withoutForgeCommands(printable(text), issue).trim().split('\n');
  const body = [first.length > MAX_SUBJECT_CHARS ? first : '', rest.join('\n')].filter((part) => part.trim());
  const trailers = [
    agent && `Co-authored-by: ${agent.replace(/[<>\s]+/g, ' ').slice(0, 100)} <agent@sandporch.invalid>`,
    convention.isSignedOff && author && `Signed-off-by: ${author}`,
  ];
  const paragraphs = [
    subjectFor(first, convention, files),
    body.join('\n').replace(/^\n+/, '').slice(0, MAX_BODY_CHARS),
    trailers.filter(Boolean).join('\n'),
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}

/** A forge acts on a pushed message: it skips CI, or closes the issues that it names. */
export function withoutForgeCommands(text: string, issue?: number): string {
  return text
    .replace(/\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]/gi, '($1)')
    .replace(
      /\b((?:clos|fix|resolv|implement)(?:e|e?s|ed|ing)?:?)\s+(?:issues?\s+)?([\w./-]*#\d+|https?:\/\/\S+\/issues\/\d+)/gi,
      (whole, verb: string, reference: string) => (reference === `#${issue}` ? whole : `${verb} (${reference})`),
    );
}
