import type { Environment } from '../protocol/shapes';
import type { Store } from './git/store';
import type { Origin, Storage } from './state';

/** What the pieces that `Parts` itself holds are built on. */
export interface CoreParts {
  readonly storage: Storage;
  readonly origin: Origin;
  readonly store: Store;
  readonly env: Environment;
}
