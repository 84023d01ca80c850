import type { SessionEvent } from './events';

/** What is open in the sandbox. */
export interface TerminalState {
  /** The prompt of each terminal that waits for input. */
  prompts: Map<string, string>;
  terminals: string[];
  /** Each listening port in the sandbox, with its port on the host once forwarded. */
  ports: Map<number, number | undefined>;
}

export function noTerminals(): TerminalState {
  return { prompts: new Map(), terminals: [], ports: new Map() };
}

export function terminalChangeFrom(state: TerminalState, event: SessionEvent): Partial<TerminalState> | undefined {
  switch (event.kind) {
    case 'terminal.opened':
      return { terminals: [...new Set(state.terminals).add(event.terminal)] };
    case 'terminal.closed':
      return {
        terminals: state.terminals.filter((name) => name !== event.terminal),
        prompts: without(state.prompts, event.terminal),
      };
    case 'terminal.needs-input':
      return { prompts: new Map(state.prompts).set(event.terminal, event.prompt) };
    case 'terminal.busy':
    case 'terminal.idle':
    case 'terminal.exited':
      return { prompts: without(state.prompts, event.terminal) };
    case 'port.opened':
      return { ports: new Map(state.ports).set(event.port, state.ports.get(event.port)) };
    case 'port.forwarded':
      return { ports: new Map(state.ports).set(event.port, event.hostPort) };
    case 'port.closed':
      return { ports: without(state.ports, event.port) };
    case 'session.ended':
      return noTerminals();
    default:
      return undefined;
  }
}

function without<K, V>(map: Map<K, V>, key: K): Map<K, V> {
  return map.has(key) ? new Map([...map].filter(([other]) => other !== key)) : map;
}
