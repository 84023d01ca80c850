import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { callerEnvironment } from '../../client';
import { asSkill, capabilitiesPage } from '../../protocol/capabilities';
import { messageOf, SandporchError } from '../../protocol/errors';
import { examples, SESSION_ARGUMENT } from '../arguments';
import type { Cli } from '../cli';
import { ProjectToolbox } from '../mcp/project-toolbox';
import { describeSetup, launchOf, withWholeDir } from '../mcp/setup';
import { sessionToolbox, type Toolbox } from '../mcp/toolbox';
import { hasPerson } from '../output';
import { addAccessFlags, optionsFrom, type SessionFlags } from '../session-flags';

export function addAgentCommands(program: Command, cli: Cli): void {
  addAccessFlags(
    program
      .command('mcp')
      .summary('serve sessions to your own agent, as MCP tools')
      .description(
        "An MCP server on standard input and output. With a session, its tools are that session's verbs. Without, " +
          'they also start, list and stop the sessions of one folder, and the flags say what those may do.',
      )
      .argument(`[${SESSION_ARGUMENT}]`, 'its id, name or unambiguous prefix')
      .option('--config', 'print how to add this server to a client, and exit')
      .option('--dir <dir>', 'the project (default: here)'),
  )
    .addHelpText('after', examples('mcp --config', 'mcp fix', 'mcp --check "npm test" --allow npm'))
    .action((session: string | undefined, flags: SessionFlags & { config?: boolean }) => mcp(cli, session, flags));

  program
    .command('capabilities')
    .description('print one page for an agent on how to drive a session')
    .option('--install <agent|dir>', 'save it as a skill: for an agent by name, or in a folder of skills')
    .addHelpText(
      'after',
      examples('capabilities', 'capabilities --install claude', 'capabilities --install .agents/skills'),
    )
    .action(async ({ install }: { install?: string }) => {
      const text = capabilitiesPage(await cli.request('verb.list', {}));
      if (install === undefined) return cli.out.result({ text }, () => text);
      const path = saveSkill(await skillsFolder(cli, install), asSkill(text));
      cli.out.result({ path }, (style) => `Saved ${style.plain(path)}.`);
    });

  program
    .command('agents')
    .description('list the installed agents that "run --agent" knows')
    .addHelpText('after', examples('agents'))
    .action(async () => {
      const runners = await cli.request('runners.list', { dir: process.cwd(), env: callerEnvironment() });
      const width = Math.max(...runners.map(({ name }) => name.length));
      cli.out.result(runners, (style) =>
        runners
          .map(({ name, label, modes, install = 'its program is not on PATH' }) => {
            const state = modes.length > 0 ? style.good(modes.join(', ')) : style.dim(`not installed: ${install}`);
            return `${style.strong(name.padEnd(width))}  ${style.plain(label)} (${state})`;
          })
          .join('\n'),
      );
    });
}

async function mcp(cli: Cli, session: string | undefined, all: SessionFlags & { config?: boolean }): Promise<void> {
  const { config, json, ...flags } = all;
  if (session !== undefined && Object.keys(flags).length > 0) {
    throw new SandporchError(
      'usage',
      'A session that exists keeps its own options. Leave out the flags, or the session.',
    );
  }
  const toolbox: Toolbox =
    session === undefined
      ? new ProjectToolbox(cli, resolve(flags.dir ?? '.'), optionsFrom(flags))
      : sessionToolbox(cli, await cli.request('session.status', { session }));
  if (config || hasPerson()) {
    const words = process.argv.slice(2).filter((word) => word !== '--config' && word !== '--json');
    const launch = launchOf(withWholeDir(words));
    return cli.out.result(launch, () => describeSetup(launch));
  }
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- it is a bundle of its own
  const { serveMcp } = require(join(__dirname, 'mcp.cjs')) as typeof import('../mcp/server');
  await serveMcp(toolbox);
}

async function skillsFolder(cli: Cli, wanted: string): Promise<string> {
  if (/[/.]/.test(wanted)) return resolve(wanted);
  const runners = (await cli.request('runners.list', { env: callerEnvironment() })).filter(({ skills }) => skills);
  const folder = runners.find(({ name }) => name === wanted)?.skills;
  if (folder) return resolve(homedir(), folder);
  const names = runners.map(({ name }) => name).join(', ');
  throw new SandporchError('usage', `No folder of skills is known for ${wanted}. Name one of ${names}, or a path.`);
}

function saveSkill(folder: string, skill: string): string {
  const path = join(folder, 'sandporch', 'SKILL.md');
  try {
    mkdirSync(join(path, '..'), { recursive: true });
    writeFileSync(path, skill);
    return path;
  } catch (error) {
    throw new SandporchError('failed', `Cannot write ${path} (${messageOf(error)}). Name another folder.`);
  }
}
