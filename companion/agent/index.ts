export { answerOrPlanWork, answerQuestion, type OpeningReply } from './answer';
export { reviewWork } from './review';
export { runAgent } from './loop';
export { checkModelChoice, findModels, surveyModels } from './models';
export { checkAgentAccess, withAgentAccess } from './installed/access';
export { runInstalledAgent } from './installed/loop';
export { listRunners } from './installed/runners';
