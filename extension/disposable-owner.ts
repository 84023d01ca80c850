import type { Disposable } from 'vscode';

/** Owns disposables, and disposes of them in reverse order. */
export class DisposableOwner implements Disposable {
  private readonly owned: Disposable[] = [];
  protected disposed = false;

  protected own<T extends Disposable>(resource: T): T {
    this.owned.push(resource);
    return resource;
  }

  dispose(): void {
    this.disposed = true;
    for (const resource of this.owned.splice(0).reverse()) resource.dispose();
  }
}
