import { SandporchError } from '../protocol/errors';
import type { Methods } from '../protocol/methods';
import type { Role } from '../protocol/room';

/** The least role that may call each method. A new method fails to compile until it is listed here. */
export const MINIMUM_ROLE: Record<keyof Methods, Role> = {
  'session.wait': 'viewer',
  'session.status': 'viewer',
  'session.report': 'viewer',
  'session.events': 'viewer',
  'session.follow': 'viewer',
  'session.picture': 'viewer',
  'session.say': 'viewer',
  'verb.list': 'viewer',
  'work.file': 'viewer',
  'work.changes': 'viewer',
  'work.diff': 'viewer',
  'terminal.screen': 'viewer',
  'terminal.watch': 'viewer',
  'terminal.attach': 'viewer',
  'terminal.resize': 'viewer',
  'room.roster': 'viewer',
  'room.typing': 'viewer',
  'room.reply': 'viewer',

  'session.answer': 'driver',
  'session.cancel': 'driver',
  'session.takeover': 'driver',
  'session.handback': 'driver',
  'verb.call': 'driver',
  'file.put': 'driver',
  'file.get': 'driver',
  'work.checkpoint': 'driver',
  'work.rewind': 'driver',
  'terminal.keys': 'driver',
  'desktop.attach': 'driver',

  hello: 'owner',
  doctor: 'owner',
  'companion.stop': 'owner',
  'companion.clean': 'owner',
  'models.list': 'owner',
  'models.survey': 'owner',
  'models.check': 'owner',
  'models.offerEditor': 'owner',
  'runners.list': 'owner',
  'project.inspect': 'owner',
  'project.approve': 'owner',
  'project.approvals': 'owner',
  'project.withdraw': 'owner',
  'keys.replace': 'owner',
  'project.list': 'owner',
  'network.forward': 'owner',
  'session.start': 'owner',
  'session.resume': 'owner',
  'session.relocate': 'owner',
  'session.list': 'owner',
  'session.watchList': 'owner',
  'session.stop': 'owner',
  'session.remove': 'owner',
  'session.diskUse': 'owner',
  'session.attend': 'owner',
  'session.setModel': 'owner',
  'session.handoff': 'owner',
  'session.export': 'owner',
  'session.import': 'owner',
  'session.setChecks': 'owner',
  'attempts.start': 'owner',
  'attempts.list': 'owner',
  'attempts.status': 'owner',
  'attempts.report': 'owner',
  'attempts.stop': 'owner',
  'attempts.resume': 'owner',
  'attempts.changes': 'owner',
  'attempts.keep': 'owner',
  'proof.verify': 'owner',
  'proof.repeat': 'owner',
  'proof.accept': 'owner',
  'proof.caveats': 'owner',
  'work.update': 'owner',
  'review.run': 'owner',
  'review.address': 'owner',
  'work.apply': 'owner',
  'work.undoApply': 'owner',
  'work.download': 'owner',
  'work.publish': 'owner',
  'forge.list': 'owner',
  'forge.inspect': 'owner',
  'pullRequest.follow': 'owner',
  'pullRequest.unfollow': 'owner',
  'pullRequest.wait': 'owner',
  'image.list': 'owner',
  'image.build': 'owner',
  'image.buildWindows': 'owner',
  'image.editions': 'owner',
  'image.import': 'owner',
  'image.snapshot': 'owner',
  'image.save': 'owner',
  'image.remove': 'owner',
  'room.share': 'owner',
  'room.withdraw': 'owner',
  'room.close': 'owner',
  'room.grant': 'owner',
  'room.kick': 'owner',
  'room.join': 'owner',
};

/** These reach past the one session, into the owner's other sessions or its storage. */
const OWNER_ONLY_VERBS = ['spawn', 'wait_for_child', 'merge_child', 'handoff'];

/** A method that does not exist is the owner's, so a member learns nothing by trying it. */
export function minimumRoleFor(method: string, params: { verb?: unknown }): Role {
  if (method === 'verb.call' && OWNER_ONLY_VERBS.includes(String(params.verb))) return 'owner';
  return Object.hasOwn(MINIMUM_ROLE, method) ? MINIMUM_ROLE[method as keyof Methods] : 'owner';
}

export function needsRole(role: Role): SandporchError {
  return new SandporchError(
    'refused',
    role === 'owner'
      ? "Only the session's owner may do that. Ask them in the room."
      : 'A viewer may watch and chat. Ask the owner to make you a driver.',
  );
}
