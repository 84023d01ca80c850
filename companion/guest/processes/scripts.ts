// The shell code around a command.
import { PROMPT_MARK } from '../../protocol/guest/prompt-mark';

/**
 * Leads the terminal and runs its arguments as a foreground job. When a leader exits, the system hangs up on the
 * foreground group. That group is the leader's own again by then, so background jobs live on. A stopped job (Ctrl-Z)
 * is continued, since nobody could bring it back. The raised score offers commands to the OOM killer before the helper.
 */
export const LEADER = `set -m
exec 2>/dev/null
trap : INT QUIT
echo 500 >/proc/self/oom_score_adj
(exec "$@" 2>&1)
status=$?
while [ $status -gt 128 ] && kill -0 %1; do fg %1 >/dev/null; status=$?; done
exit $status`;

export const NO_WAITING = {
  ...Object.fromEntries(
    ['', 'GIT_', 'MAN', 'GH_', 'AWS_', 'PSQL_', 'BAT_', 'SYSTEMD_'].map((prefix) => [`${prefix}PAGER`, 'cat']),
  ),
  ...Object.fromEntries(['EDITOR', 'VISUAL', 'GIT_EDITOR'].map((name) => [name, 'true'])),
};

/** For bash. A pager that is called by name prints everything when its output is not a terminal. */
export function pagerWrapper(name: string): string {
  return `${name}() { command ${name} "$@" | cat; return "\${PIPESTATUS[0]}"; }; `;
}

/**
 * For bash. In a script, `timeout` leaves the foreground, where it can neither be answered nor get Ctrl-C. As a job it
 * keeps the terminal, as it does when a person types it. Bash finds that terminal on its standard error.
 */
export const TIMEOUT_WRAPPER =
  'timeout() { [ -t 0 ] || { command timeout "$@"; return; }; ' +
  '(exec 217>&2 2>&0; set -m; command timeout "$@" 2>&217 217>&-; exit); }; ';

/** The history gives the line as it was run, however it was edited. One that was typed with echo off is withheld. */
const BEFORE_PROMPT = String.raw`_porch_entry=$(HISTTIMEFORMAT= builtin history 1) _porch_ran=
if [ "$_porch_entry" != "$_porch_last" ]; then
  read -r -d '' _porch_ran _porch_ran <<<"$_porch_entry"
  [ -z "$_porch_unseen" ] || _porch_ran='(typed with echo off)'
fi
_porch_last=$_porch_entry _porch_ran=${'${_porch_ran:0:2000}'} _porch_unseen=
case " $(stty -a 2>/dev/null) " in *[[:space:]]-echo[[:space:]]*) _porch_unseen=1; esac
printf '%s;%s\a' '${PROMPT_MARK}' "${'${_porch_ran//[[:cntrl:]]/ }'}"`;

export function interactiveShell(bash: string | undefined): string {
  if (!bash) return `PS1=${quote(`${PROMPT_MARK}\x07$ `)} exec sh -i`;
  const prompt = String.raw`\[\e[1;34m\]\W\[\e[0m\] \$ `;
  const settings = `HISTFILE= HISTCONTROL= HISTIGNORE= PS1=${quote(prompt)} PROMPT_COMMAND=${quote(BEFORE_PROMPT)}`;
  return `${settings} exec ${quote(bash)} --norc -i`;
}

/** The loop lets a program open /dev/stdin again after the input has ended: opening a named pipe waits for a writer. */
export function feedScript(path: string): string {
  return `pipe=${quote(path)}
mkfifo "$pipe" && echo "$pipe" || exit
cat > "$pipe"
while sleep 0.1 && [ -p "$pipe" ]; do : > "$pipe"; done`;
}

export function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
