import { placeFile } from '../../protocol/files/place';
import type { StoreName } from '../../protocol/guest/stores';
import { sandboxGitConfig } from '../git/settings';
import { changedManifests, type Manifest, readManifests } from './manifests';
import { allDone } from '../parallel';
import type { CoreParts } from '../core-parts';
import { copyStore, type SelectedStore, selectStores } from '../package-stores';
import type { HomeRequest } from './requests';

/** What a session's sandboxes get of the user's home. It is chosen once, so that a check has what the agent had. */
export class Home {
  private readonly selected = new Map<string, Promise<SelectedStore[]>>();
  private read?: Promise<Manifest[]>;

  constructor(private readonly parts: CoreParts) {}

  manifests(): Promise<Manifest[]> {
    return (this.read ??= readManifests(this.parts));
  }

  /** A revision's own manifests count only if no sandbox can have written them. */
  async stores(revision?: string): Promise<SelectedStore[]> {
    const { parts } = this;
    const own = revision !== undefined && parts.origin.isForReading ? await changedManifests(parts, revision) : [];
    const [key, manifests] = [JSON.stringify(own), await this.manifests()];
    if (!this.selected.has(key)) this.selected.set(key, selectStores(parts, [...manifests, ...own]));
    return this.selected.get(key)!;
  }

  /** Returns the stores that it filled. */
  async fill({ homeDir, programs, signal }: HomeRequest, revision?: string): Promise<StoreName[]> {
    const { store, env } = this.parts;
    await placeFile(homeDir, '.gitconfig', 'file', Buffer.from(sandboxGitConfig(store.config, env)));
    const wanted = (await this.stores(revision)).filter(({ program }) => programs?.includes(program) ?? true);
    const copied = await allDone(wanted.map((one) => copyStore(one, homeDir, signal)));
    return wanted.filter((_, at) => copied[at]).map(({ name }) => name);
  }
}
