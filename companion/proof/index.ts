export type { ProofRequest, SharedBaseline } from './collector';
export { describeFailure, judge, type Judgement } from './judge';
export { describeMissing, findMissingPrograms, type MissingProgram } from './missing-programs';
export { Prover } from './prover';
export { type CleanSandbox, isGreen, type OpenSandbox } from './trials';
export type { Check, Evidence, Repository } from './types';
