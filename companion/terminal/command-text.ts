const KEPT_COMMANDS = 100;
const LINE_CHARS = 4096;
const AFTER_PROMPT = /[$#%>] (?=\S)/g;

/** The commands that the main pane has shown, so that their text can be told from their output. */
export class CommandText {
  private readonly headings: RegExp[] = [];
  private readonly entered: string[] = [];
  private typing = '';

  /** `shown` follows a prompt at the start of a line, and may have several lines. */
  noteHeading(prompt: string, shown: string): void {
    // The screen shows tabs as spaces, and drops blanks at a line's end.
    const words = (text: string): string =>
      text
        .trim()
        .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
        .replace(/\s+/g, '\\s+');
    keep(this.headings, new RegExp(`^(${words(prompt)}\\s+)(${words(shown)})$`, 'gm'));
  }

  /** Follows what is typed at the shell's prompt, as far as plain keys go. */
  noteKeys(keys: Buffer): void {
    const typed = keys.toString('utf8', 0, LINE_CHARS).replace(/\x1b(?:\[[\d;]*.|O.)/g, '');
    for (const key of typed) {
      if (key === '\r' || key === '\n') this.noteEntered(this.typing);
      if (key === '\x7f' || key === '\b') this.typing = this.typing.slice(0, -1);
      else this.typing = key < ' ' ? '' : (this.typing + key).slice(0, LINE_CHARS);
    }
  }

  /** A command as the shell reports it, which also covers one that was completed or came from the history. */
  noteEntered(command: string): void {
    for (const line of command.split('\n', 20)) if (line.trim()) keep(this.entered, line.trim());
  }

  /** The text without the commands in it, and those commands. */
  split(text: string): { output: string; commands: string[] } {
    const commands: string[] = [];
    const take = (command: string, rest: string): string => (commands.push(command), rest);
    const typed = [...this.entered, this.typing.trim()].filter(Boolean);
    const withoutTyped = (line: string): string => {
      // Keys that come before the prompt is drawn are echoed on a line of their own.
      if (typed.includes(line.trim())) return take(line, '');
      for (const { index } of line.matchAll(AFTER_PROMPT)) {
        const rest = line.slice(index + 2).trimEnd();
        if (typed.some((command) => command.startsWith(rest))) return take(rest, line.slice(0, index + 2));
      }
      return line;
    };
    let output = text;
    for (const heading of text.includes(' $ ') ? this.headings : []) {
      output = output.replace(heading, (_whole, prompt: string, command: string) => take(command, prompt));
    }
    return { output: typed.length > 0 ? output.replace(/^.+$/gm, withoutTyped) : output, commands };
  }
}

function keep<T>(list: T[], item: T): void {
  if (list.push(item) > KEPT_COMMANDS) list.shift();
}
