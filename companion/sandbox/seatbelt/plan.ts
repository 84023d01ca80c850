import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Environment, Warning } from '../../protocol/shapes';
import { pathFolders } from '../../system/programs';
import { allowedVariables, homeOf } from '../environment';
import { namedFolder } from '../layout';
import { isWithin, realPath, statOf, textOf } from '../paths';
import { type Move, moved } from '../relocation';
import { Toolchains } from '../toolchains';
import { findOutsideEnvironments, type OutsideEnvironment } from '../toolchains/python-environments';
import type { SandboxSpec } from '../types';
import type { Grants } from './grants';

export interface ProjectPlan {
  /** The working copy's real path, which is what a command's `pwd` gives. */
  copyDir: string;
  dir: string;
  env: Environment;
  /** The project's Python environments that are kept outside it, and what to copy for them. */
  environments: Move[];
  copies: Toolchains['copies'];
  warnings: Warning[];
}

/** Grants the working copy and the user's toolchains, and points the environment at them. */
export async function planProject(spec: SandboxSpec, grants: Grants): Promise<ProjectPlan> {
  const { root, clientEnv, options } = spec;
  const copyDir = realPath(spec.copyDir) ?? spec.copyDir;
  const outside = [...activeEnvironment(spec), ...(await findOutsideEnvironments(spec))];
  const toolchains = new Toolchains(grants, spec, outside);
  for (const path of [...toolchains.links.keys()]) grants.addWayTo(path);
  const named = (options.readOnly ?? []).map((name) => namedFolder(name, spec, grants));
  for (const mount of named) grants.add(mount);
  for (const dir of spec.objectDirs) grants.allow(dir, 'read');
  grants.allow(spec.copyDir, 'write');
  // Whatever still leads to the user's own files then fails, and cannot pass for the copy.
  grants.mask(root);

  const environments = outside.flatMap(({ real, named }) => {
    const to = grants.standIns.get(real);
    return to ? [...new Set([real, named])].map((from) => ({ from, to })) : [];
  });
  const home = homeOf(clientEnv);
  const versions = textOf(join(home, '.tool-versions'));
  if (versions) grants.writeInHome('.tool-versions', versions);
  const moves = [{ from: root, to: copyDir }, ...environments];
  // If the project holds the home folder, the toolchains in it are not part of the copy.
  const inCopy = (path: string): string =>
    isWithin(home, root) && !path.includes('/.venv') ? path : moved(path, moves);
  // The package managers find an environment by the project's path, which is another here. All accept an active one.
  const active = clientEnv.VIRTUAL_ENV ? inCopy(clientEnv.VIRTUAL_ENV) : environments[0]?.to;
  const path = [
    ...(active && !clientEnv.VIRTUAL_ENV ? [join(active, 'bin')] : []),
    // Node gives up its search at a folder that it is refused.
    ...pathFolders(clientEnv)
      .map(inCopy)
      .filter((folder) => grants.isGranted(folder)),
    ...['/usr/bin', '/bin', join(toolchains.env.PYTHONUSERBASE ?? join(grants.home, '.local'), 'bin')],
  ];
  const { UV_PROJECT_ENVIRONMENT: ofUv } = toolchains.env;
  const { username } = userInfo();
  return {
    copyDir,
    dir: moved(spec.dir, moves),
    env: {
      ...allowedVariables(clientEnv),
      ...toolchains.env,
      ...(active && { VIRTUAL_ENV: active }),
      ...(ofUv && { UV_PROJECT_ENVIRONMENT: inCopy(ofUv) }),
      ...{ HOME: grants.home, USER: username, LOGNAME: username, PATH: [...new Set(path)].join(delimiter) },
    },
    environments,
    copies: toolchains.copies,
    warnings: named
      .filter(({ target }) => isWithin(target, root))
      .map(({ target }) => ({
        code: 'folder-not-shared',
        message: `${target} can be read only by that full path, and not in the copy. To copy it, name it in "include".`,
      })),
  };
}

/** It may have the project installed as editable, so it needs a copy too. */
function activeEnvironment({ root, clientEnv: { VIRTUAL_ENV: named } }: SandboxSpec): OutsideEnvironment[] {
  const real = named && statOf(join(named, 'pyvenv.cfg')) && realPath(named);
  return named && real && !isWithin(real, root) && !isWithin(named, root) ? [{ real, named }] : [];
}
