import type { VerbInfo } from './methods/session';

export const HOW_TO_WORK = `- Call plan_tasks before you run or change anything, and mark each task with update_task.
- Each command starts in a fresh shell in the project folder. Only files and background jobs carry over.
- End with finish. Sandporch commits the work and runs the checks itself, on the old code and the new, in clean sandboxes.
- Never weaken, skip or delete a test to make it pass. If you cannot do something, say so.`;

/** The verbs that an agent inside the sandbox can call. For files and commands it has tools of its own. */
export const INSIDE_VERBS = [
  ...['plan_tasks', 'add_task', 'update_task', 'ask_operator', 'git_commit', 'propose_setup'],
  ...['spawn', 'wait_for_child', 'merge_child', 'handoff', 'finish'],
];

/** Between an MCP server's and its tool's name in a verb. No built-in verb has it. */
export const TOOL_SEPARATOR = '__';

/** The tools of the user's MCP servers can be called from inside too. */
export function isInsideVerb(name: string): boolean {
  return INSIDE_VERBS.includes(name) || name.includes(TOOL_SEPARATOR);
}

const FENCE = '```';

const FROM_OUTSIDE = `## From outside

${FENCE}sh
sandporch start --name fix --check "npm test" --json   # {session, branch}; S below is its id or name
sandporch call S plan_tasks '{"tasks": ["Find the cause", "Fix it"]}'
sandporch exec S --json -- 'npm test'                  # {exitCode, output, truncated, timedOut}
sandporch put S src/a.ts < a.ts                        # and: sandporch get S src/a.ts
sandporch call S update_task '{"id": 1, "status": "done"}'
sandporch call S finish '{"summary": "What was done"}'
sandporch stop S --json                                # the report
${FENCE}

- To hand over a whole task: \`sandporch run "TASK" --check CMD --json\`, with \`--model\` or \`--agent\`.
- To follow a session: \`sandporch events S --since N --wait --json\`, with the last \`seq\` that you saw as N. No event is
  missed or repeated. \`say S TEXT\` steers its agent, and \`answer S TEXT\` answers a question.
- For a program that asks: \`screen S\`, \`keys S --text y Enter\`, \`watch S --for REGEX --timeout 30\`.
- To undo: \`checkpoint S\`, and later \`rewind S CHECKPOINT\`. To review: \`diff S\`.
- With \`--json\` a failure prints \`{"error": {"code", "message"}}\`. Exit status: 0 success, 1 failed or refused, 2 wrong
  usage, 3 finished but unchecked.
- Leave it to the user to widen access (\`--allow\`, \`--sandbox host\`, \`approve\`), and to \`apply\` or \`publish\`.`;

const FROM_INSIDE = `## From inside

If \`$SANDPORCH_SESSION\` is set, you are in the sandbox already. Use your own tools for files and commands. The one
command there is \`sandporch call "$SANDPORCH_SESSION" VERB 'JSON'\`, for these verbs: ${INSIDE_VERBS.join(', ')},
and the tools of the user's MCP servers, each as SERVER__TOOL.
Ending your turn counts as finish.`;

/** How to drive a session, on one page of Markdown. With `inside`, only what works in the sandbox. */
export function capabilitiesPage(verbs: VerbInfo[], where: 'anywhere' | 'inside' = 'anywhere'): string {
  const shown = verbs.filter(({ name }) => where === 'anywhere' || isInsideVerb(name));
  return [
    '# Driving a Sandporch session',
    "A session is a sandbox with a copy of the user's project, a terminal that people can watch, and a branch. " +
      'Its outcome is `verified` only if Sandporch saw the tests pass, with none dropped or gamed; else `unchecked`, `unverified` or `stopped`.',
    ...(where === 'anywhere' ? [HOW_TO_WORK, FROM_OUTSIDE] : []),
    FROM_INSIDE,
    '## Verbs',
    shown.map((verb) => `- \`${verb.name} ${shapeOf(verb.parameters)}\`: ${verb.description}`).join('\n'),
  ].join('\n\n');
}

/** The page as a SKILL.md. */
export function asSkill(page: string): string {
  const description =
    'Work in a Sandporch sandbox and have the result checked. Use to run risky or untrusted work apart from the ' +
    "user's files, or inside a session to plan, ask the user, name an install for the checks, delegate or hand off.";
  return `---\nname: sandporch\ndescription: ${description}\n---\n\n${page}\n`;
}

interface Schema {
  properties?: Record<string, Schema>;
  required?: string[];
  enum?: unknown[];
  anyOf?: Schema[];
  type?: string;
}

function shapeOf({ properties = {}, required = [] }: Schema): string {
  const fields = Object.entries(properties).map(([name, schema]) => {
    const field = schema.anyOf?.[0] ?? schema;
    const detail = field.enum?.join('|') ?? (field.properties ? shapeOf(field) : field.type === 'array' && '[…]');
    return `${name}${required.includes(name) ? '' : '?'}${detail ? `: ${detail}` : ''}`;
  });
  return `{${fields.join(', ')}}`;
}
