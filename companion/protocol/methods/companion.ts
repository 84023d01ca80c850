import { z } from 'zod';
import { Options } from '../options';
import { RunnerInfo } from '../runners';
import { Diagnosis, Environment, InSession, ModelChoice, ModelInfo, Nothing, SandboxKind } from '../shapes';

/** Settings that take effect only once the user has approved exactly this content. */
export const PendingSettings = z.object({
  digest: z.string(),
  /** The file that they come from. Absent for a proposal made from the project's lockfiles. */
  file: z.string().optional(),
  /** What they would allow, a line each. */
  lines: z.array(z.string()),
});
export type PendingSettings = z.infer<typeof PendingSettings>;

export const ModelSurvey = z.object({
  models: z.array(ModelInfo),
  /** One for each provider that is set up and could not list its models. */
  problems: z.array(z.object({ provider: z.string(), message: z.string() })),
});
export type ModelSurvey = z.infer<typeof ModelSurvey>;

const InProject = z.object({ dir: z.string(), env: Environment });

export const DiskUse = z.object({
  name: z.string(),
  bytes: z.int(),
  /** In a dry run, whether it would be. */
  freed: z.boolean(),
  /** How to free what was kept. */
  fix: z.string().optional(),
});
export type DiskUse = z.infer<typeof DiskUse>;

export const companionMethods = {
  /** Refused with `version` if the two cannot work together. `companion.stop` works all the same. */
  hello: {
    /** Session names and relative paths are read as from `cwd`. */
    params: z.object({ protocol: z.int(), cwd: z.string().optional() }),
    result: z.object({ protocol: z.int(), version: z.string(), pid: z.int(), openSessions: z.int() }),
  },
  /** Saves and closes every session, answers, and exits. */
  'companion.stop': { params: Nothing, result: Nothing },
  /** Frees spare copies and caches, and says what takes the disk. */
  'companion.clean': { params: z.object({ dryRun: z.boolean().default(false) }), result: z.array(DiskUse) },
  doctor: { params: z.object({ env: Environment }), result: z.array(Diagnosis) },
  'models.list': { params: z.object({ env: Environment }), result: z.array(ModelInfo) },
  'models.survey': { params: z.object({ env: Environment }), result: ModelSurvey },
  /** Fails if the choice cannot work: an unknown provider, a missing key, a malformed address. It sends nothing. */
  'models.check': { params: z.object({ model: ModelChoice, env: Environment }), result: Nothing },
  'runners.list': { params: InProject.partial({ dir: true }), result: z.array(RunnerInfo) },
  /** This connection can serve the editor's own models. */
  'models.offerEditor': { params: Nothing, result: Nothing },
  /** What a session started here would use. With no `dir`, one on a new named project. */
  'project.inspect': {
    params: InProject.partial({ dir: true }),
    result: z.object({
      root: z.string(),
      options: Options,
      /** Absent if no engine works. `doctor` says why. */
      sandbox: SandboxKind.optional(),
      /** The project's usual test command. */
      suggestedCheck: z.string().optional(),
      pending: PendingSettings.optional(),
      /** The model in `options` is the one that the project's approved settings name. */
      hasProjectModel: z.boolean().optional(),
    }),
  },
  /** The named projects in Sandporch's own storage. */
  'project.list': { params: Nothing, result: z.array(z.object({ name: z.string(), dir: z.string() })) },
  /** Brings a port in the sandbox to the host's loopback. */
  'network.forward': {
    params: InSession.extend({ port: z.int().min(1).max(65_535) }),
    result: z.object({ port: z.int() }),
  },
};
