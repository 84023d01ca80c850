export { createWorkspace } from './create';
export { restoreDependencies, saveDependencies } from './dependency-cache';
export { importWorkspace } from './import';
export { diagnoseGit, findProject, takenBranches } from './project';
export { branchDeleted } from './branch';
export { copyDirOf, recordedStart } from './state';
export { createChildWorkspace, openWorkspace } from './workspace';
export { hasSecretName, isScratch, withoutKnownSecrets } from './hold-back';
