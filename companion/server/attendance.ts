/** An editor that reloads is away for about this long, and its user has not left. */
const RELOAD_MS = 30_000;

/** Which sessions the person at one client can answer for. */
export class Attendee {
  readonly sessions = new Set<string>();
  /** Takes on each session that this client starts. */
  followsOwnStarts = false;
  attendsAll = false;
}

/** Whether anybody is there to answer a session's questions. */
export class Attendance {
  private readonly attendees = new Set<Attendee>();
  /** Sessions that were given work from an editor. Their user comes back, so approvals wait with the window closed. */
  private readonly fromEditor = new Set<string>();

  /** The attendee counts until `gone` resolves. */
  join(gone: Promise<unknown>): Attendee {
    const attendee = new Attendee();
    this.attendees.add(attendee);
    const leave = (): void => void this.attendees.delete(attendee);
    void gone.then(() => (attendee.attendsAll ? void setTimeout(leave, RELOAD_MS).unref() : leave()));
    return attendee;
  }

  /** This attendee has started the session, or given it work. */
  claim(attendee: Attendee, session: string): void {
    if (attendee.followsOwnStarts) attendee.sessions.add(session);
    if (attendee.attendsAll) this.fromEditor.add(session);
    else this.fromEditor.delete(session);
  }

  covers(session: string): boolean {
    if (this.fromEditor.has(session)) return true;
    return [...this.attendees].some(({ attendsAll, sessions }) => attendsAll || sessions.has(session));
  }
}
