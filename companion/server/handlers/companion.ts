import { checkModelChoice, findModels, listRunners, surveyModels } from '../../agent';
import { SandporchError } from '../../protocol/errors';
import type { Handlers } from '../../protocol/link/methods';
import type { companionMethods, ModelSurvey } from '../../protocol/methods/companion';
import type { Diagnosis } from '../../protocol/shapes';
import { PROTOCOL_VERSION, VERSION } from '../../protocol/version';
import { blankProject, listNamedProjects } from '../../session/projects';
import { diagnoseTmux } from '../../terminal';
import { diagnoseGit, findProject } from '../../workspace';
import { clean } from '../clean';
import type { Companion } from '../companion';
import type { Connection } from '../connection';

export function companionHandlers(companion: Companion, connection: Connection): Handlers<typeof companionMethods> {
  const { peer } = connection;
  const { registry, editors } = companion;
  const { settings, sandboxes } = registry.shared;
  return {
    hello({ protocol, cwd }) {
      connection.cwd ??= cwd;
      const openSessions = registry.active.length;
      if (protocol !== PROTOCOL_VERSION) throw versionClash(protocol, openSessions);
      return { protocol, version: VERSION, pid: process.pid, openSessions };
    },
    'companion.stop': async () => (await companion.stop(), {}),
    'companion.clean': ({ dryRun }) => clean(companion, dryRun),
    async doctor({ env }) {
      const models = surveyModels(env, editors).then(diagnoseModels);
      return (await Promise.all([diagnoseGit(env), diagnoseTmux(env), sandboxes.diagnose(env), models])).flat();
    },
    'models.list': ({ env }) => findModels(env, editors),
    'models.survey': ({ env }) => surveyModels(env, editors),
    'models.check': ({ model, env }) => (checkModelChoice(model, env), {}),
    async 'runners.list'({ dir, env }) {
      const project =
        (dir && (await findProject(dir, env).catch(() => undefined))) || (await blankProject(registry.shared));
      return listRunners((await settings.resolve(project, {}, env)).options, env);
    },
    'models.offerEditor': () => (editors.add(peer, peer.closed), {}),
    async 'project.inspect'({ dir, env }) {
      const project = dir === undefined ? await blankProject(registry.shared) : await findProject(dir, env);
      const { options, pending, hasProjectModel } = await settings.resolve(project, {}, env);
      const [sandbox, suggestedCheck] = await Promise.all([
        sandboxes.choose(options.sandbox, env).catch(() => undefined),
        settings.suggestCheck(project.dir),
      ]);
      return { root: project.root, options, sandbox, suggestedCheck, pending, hasProjectModel };
    },
    'project.list': () => listNamedProjects(registry.shared),
    async 'network.forward'({ session, port }, { signal }) {
      const { runtime } = registry.find(session).open;
      await runtime.ready(signal);
      return { port: await runtime.egress.forward(port) };
    },
  };
}

function versionClash(theirs: number, openSessions: number): SandporchError {
  const way =
    theirs < PROTOCOL_VERSION
      ? 'Upgrade this client.'
      : `When its ${openSessions} open sessions can be spared, run \`sandporch companion stop\`, which saves them.`;
  return new SandporchError(
    'version',
    `The running companion (${VERSION}) speaks protocol ${PROTOCOL_VERSION}, and this client speaks ${theirs}. ${way}`,
  );
}

function diagnoseModels({ models, problems }: ModelSurvey): Diagnosis[] {
  const failed = problems.map(({ provider, message }): Diagnosis => {
    return { name: 'models', status: 'limited', detail: `Those of ${provider} could not be listed.`, fix: message };
  });
  const sources = [...new Set(models.map(({ source }) => source))];
  if (sources.length > 0)
    return [{ name: 'models', status: 'ok', detail: `${models.length} from ${sources.join(', ')}` }, ...failed];
  if (failed.length > 0) return failed;
  const detail = 'None was found, so the built-in agent has to be told of one.';
  const fix =
    "Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, start Ollama, or use the editor's own models.";
  return [{ name: 'models', status: 'limited', detail, fix }];
}
