import type { Verification } from '../companion/protocol/report';

/** A button that runs `sandporch.COMMAND`, on the session of that name if one is given. */
export interface Remedy {
  title: string;
  command: string;
  session?: string;
}

/** The editor's command for each of the command line's. `true` marks those whose next word names a session. */
const COMMANDS: Record<string, [title: string, command: string, takesSession?: true]> = {
  apply: ['Apply Changes', 'apply', true],
  approve: ['Start Session', 'start'],
  'companion stop': ['Restart Companion', 'restartCompanion'],
  doctor: ['Check Set-up', 'doctor'],
  download: ['Download Artifacts', 'download', true],
  events: ['Show Session', 'show', true],
  follow: ['Follow Pull Request', 'follow', true],
  get: ["Open Session's Copy", 'show', true],
  'image build': ['Build VM Image', 'buildImage'],
  models: ['Choose Model', 'chooseModel'],
  publish: ['Publish Branch', 'publish', true],
  resume: ['Resume Session', 'resume', true],
  share: ['Share Session', 'share', true],
  stop: ['Close Session', 'stop', true],
  unshare: ['Stop Sharing', 'unshare', true],
};
const COMMAND = new RegExp(`\`sandporch (${Object.keys(COMMANDS).join('|')})(?: ([\\w-]+))?(?: [^\`]*)?\``, 'g');

const USER_SETTINGS: Remedy = { title: 'Open Settings', command: 'openUserSettings' };

/** Flags that have a setting or a line of the start dialog. */
const SETTINGS: [phrase: RegExp, replacement: string, remedy?: Remedy][] = [
  [/pass --api (\w+)/g, 'set the model\'s "api" to "$1" in the settings', USER_SETTINGS],
  [/Pass --accept-open-network/g, 'Set "acceptOpenNetwork" in the settings', USER_SETTINGS],
  [/start with --allow ([\w.:*-]*\w)/g, 'add "$1" to "allow" in the settings', USER_SETTINGS],
  [/with --image\b/g, 'as "image" in the settings', USER_SETTINGS],
  [/pass --agent-login/g, 'choose "My stored log-in" under Agent'],
  [/(?<=\bor )--sandbox (\w+)/g, 'choose the $1 sandbox'],
  [/--sandbox (\w+)/g, 'the $1 sandbox'],
];

/** Advice to repeat a command with a flag. The editor asks instead, with a button. */
const FLAG_ADVICE = [
  /, or pass (another )?--[a-z].*?(?=\.( |$))/gm,
  /(?<=^|[.?] )((To|If) [^.]*, pass|Pass|Add|(Give|Name) [^.]* with) (another )?--[a-z].*?(\.( |$)|(?=: )|$)/gm,
];

/** The companion words its advice for the command line. This gives the same message, and its buttons, for the editor. */
export function inEditorWords(message: string): { text: string; remedies: Remedy[] } {
  const remedies: Remedy[] = [];
  let text = message.replace(COMMAND, (_whole, name: string, word?: string) => {
    const [title, command, takesSession] = COMMANDS[name]!;
    remedies.push({ title, command, session: takesSession && word });
    return `"${title}"`;
  });
  for (const [phrase, replacement, remedy] of SETTINGS) {
    const reworded = text.replace(phrase, replacement);
    if (reworded !== text && remedy) remedies.push(remedy);
    text = reworded;
  }
  for (const advice of FLAG_ADVICE) text = text.replace(advice, '');
  return { text: text.replace(/\. :/g, ':').trimEnd() || message, remedies };
}

export function reportInEditorWords<T extends Verification>(report: T): T {
  const reword = (message: string): string => inEditorWords(message).text;
  return {
    ...report,
    reason: report.reason && reword(report.reason),
    warnings: report.warnings.map((warning) => ({ ...warning, message: reword(warning.message) })),
    published: { ...report.published, errors: report.published.errors.map(reword) },
  };
}
