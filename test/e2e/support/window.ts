import type { Locator, Page } from 'playwright-core';
import { PRESS_DELAY_MS } from '../../../companion/protocol/panel';

/** One window of the editor, driven as a person would drive it. */
export class EditorWindow {
  constructor(readonly page: Page) {}

  /** The session panel that is in sight. */
  get panel() {
    return this.page
      .locator('iframe.webview.ready:visible')
      .first()
      .contentFrame()
      .locator('#active-frame')
      .contentFrame();
  }

  get result() {
    return this.panel.getByRole('region', { name: 'Result' });
  }

  get composer() {
    return this.panel.getByRole('textbox', { name: /^Message to/ });
  }

  get statusItem() {
    return this.page.locator('[id="sandporch.sandporch.status"]');
  }

  get terminal() {
    return this.page.locator('.terminal-wrapper.active .xterm-rows');
  }

  get quickInput() {
    return this.page.locator('.quick-input-widget');
  }

  get dialog() {
    return this.page.locator('.monaco-dialog-box');
  }

  notification(text: string | RegExp) {
    return this.page.locator('.notifications-toasts .notification-list-item', { hasText: text });
  }

  treeItem(name: string | RegExp) {
    return this.page.locator('.sidebar').getByRole('treeitem', { name });
  }

  /** A line of the quick pick. */
  option(text: string | RegExp) {
    return this.quickInput.getByRole('option').filter({ hasText: text }).first();
  }

  button(name: string) {
    return this.panel.getByRole('button', { name, exact: true });
  }

  async ready() {
    await this.statusItem.waitFor();
  }

  /** By the editor's own command, which saves the open tabs first. The browser's reload may lose the latest. */
  async reload() {
    await Promise.all([this.page.waitForEvent('load'), this.command('Developer: Reload Window')]);
    await this.ready();
  }

  /**
   * Runs a command from the palette. It starts from the status bar, so that the focus returns there. The editor returns
   * it to a webview by a late message, which can take it from whatever the command has opened meanwhile.
   */
  async command(title: string) {
    await this.page.locator('.part.statusbar').focus();
    await this.page.keyboard.press('F1');
    await this.quickInput.getByRole('textbox').fill(`>${title}`);
    await this.option(title).click();
  }

  /** Not for a window that shows a webview: the editor focuses that on the way, and so sends the same late message. */
  async openFile(name: string) {
    await this.treeItem(name).dblclick();
    await this.page.locator(`.monaco-editor.focused[data-uri$="/${name}"]`).waitFor();
  }

  /** Types into the quick input that has this title, and presses Enter. */
  async answer(title: string, text: string) {
    await shows(this.quickInput.locator('.quick-input-title'), title);
    await this.quickInput.locator('input[type=text], input[type=password]').first().fill(text);
    await this.page.keyboard.press('Enter');
  }

  /** The editor's file dialog fills in its own path first, and checks ours before it takes it. */
  async answerPath(title: string, path: string) {
    await shows(this.quickInput.locator('.quick-input-title'), title);
    await this.option('..').waitFor();
    await this.quickInput.getByRole('textbox').fill(path);
    await this.leaveFileDialog(title, () => this.page.keyboard.press('Enter'));
  }

  /** Leaves the editor's file dialog for the browser's own. */
  async showLocal(title: string) {
    await shows(this.quickInput.locator('.quick-input-title'), title);
    const button = this.quickInput.getByRole('button', { name: 'Show Local' });
    await this.leaveFileDialog(title, () => button.click({ timeout: 1500 }).catch(() => undefined));
  }

  /** The dialog drops what comes while it reads the folder, and shows nothing of that. */
  private async leaveFileDialog(title: string, press: () => Promise<void>) {
    const heading = this.quickInput.locator('.quick-input-title', { hasText: title });
    while (await heading.isVisible()) {
      await press();
      await heading.waitFor({ state: 'hidden', timeout: 1500 }).catch(() => undefined);
    }
  }

  /** A menu ignores a click that comes right after it opens, but not the keyboard. */
  async menu(name: string) {
    await this.page.getByRole('menuitem', { name }).hover();
    await this.page.keyboard.press('Enter');
  }

  async start(task: string) {
    await this.command('Sandporch: Start Session');
    await this.answer('Start a Sandporch session', task);
  }

  async say(text: string) {
    const box = this.composer;
    await box.fill(text);
    await box.press('Enter');
  }

  /** Takes the moment that a person needs before a press counts. */
  async read() {
    await this.page.waitForTimeout(PRESS_DELAY_MS);
  }

  async confirm(question: string | RegExp, button: string) {
    await shows(this.dialog, question);
    await this.read();
    await this.dialog.getByRole('button', { name: button, exact: true }).click();
  }

  async showViews() {
    const tab = this.page.locator('.activitybar').getByRole('tab', { name: /^Sandporch/ });
    if ((await tab.getAttribute('aria-selected')) !== 'true') await tab.click();
  }

  async typeInTerminal(line: string) {
    await this.page.locator('.terminal-wrapper.active .xterm-screen').click();
    await this.page.keyboard.type(`${line}\n`);
  }
}

/** Waits until the text is in sight there, and fails if it never is. */
export async function shows(where: Locator, text: string | RegExp) {
  await where.filter({ hasText: text, visible: true }).first().waitFor();
}
