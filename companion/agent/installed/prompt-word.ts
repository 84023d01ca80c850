const READ = '$(cat "$SANDPORCH_PROMPT_FILE")';
const WORD = `"${READ}"`;
const PIECES = /(-[a-z]*c\s+)?('[^']*'|"(?:\\.|[^"\\])*")|\\.|\{prompt\}/gs;

/** Makes each `{prompt}` read the task from its file as part of one word, whatever quotes it stands in. */
export function withPromptWord(command: string): string {
  return command.replace(PIECES, (piece, flag: string | undefined, quoted: string | undefined) => {
    if (quoted === undefined) return piece === '{prompt}' ? WORD : piece;
    const isSingle = quoted.startsWith("'");
    if (flag === undefined) return quoted.replaceAll('{prompt}', () => (isSingle ? `'${WORD}'` : READ));
    // It is an inner shell's script, which must read the task itself, or the task would be run.
    if (isSingle) return `${flag}'${withPromptWord(quoted.slice(1, -1))}'`;
    if (!quoted.includes('{prompt}')) return piece;
    return flag + quoted.replace(/('|\\")?\{prompt\}\1/g, () => WORD.replace(/["$]/g, '\\$&'));
  });
}
