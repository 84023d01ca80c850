import { listSome } from '../../companion/protocol/list-some';
import { headingOf } from '../../companion/protocol/report-text';
import { notify } from '../notify';
import { cancellable } from '../progress';

import { ANY, type Commands, onSession } from './command';
import { requireTrust } from '../trust';
import { proveAgain } from './proof';

export const updateCommands: Commands = {
  update: onSession(ANY, async (services, status) => {
    requireTrust();
    const { session, name } = status;
    const env = await services.keys.environment();
    const updated = await cancellable(`Updating ${name}`, (signal) =>
      services.companion.request('work.update', { session, env }, signal),
    );
    if (!updated) return;
    const { merged, conflicts, outcome } = updated;
    if (conflicts.length > 0) {
      const text = `${name} has merge conflicts in ${listSome(conflicts)}. Once they are resolved, update it again.`;
      notify('warning', text, { Show: () => services.panels.show(status) });
    } else if (outcome) {
      const { label } = headingOf(await services.companion.request('session.report', { session }));
      const text = `${name} is up to date with ${merged ?? 'its base'}. ${label}.`;
      notify(outcome === 'unverified' ? 'warning' : 'info', text, { Show: () => services.panels.show(status) });
    } else if (merged) {
      notify('info', `Merged ${merged} into ${name}.`, { 'Prove Again': () => proveAgain(services, status) });
    } else notify('info', `${name} has nothing new to merge.`);
  }),
};
