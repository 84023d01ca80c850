import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { REPO_DIR } from '../../support/folders';
import type { EditorWindow } from './window';

/** What axe finds wrong with the panel. */
export async function seriousFaults({ panel }: EditorWindow) {
  const frame = (await (await panel.locator('body').elementHandle())!.ownerFrame())!;
  await frame.evaluate(readFileSync(join(REPO_DIR, 'node_modules/axe-core/axe.min.js'), 'utf8'));
  const { violations } = await frame.evaluate(() => (globalThis as any).axe.run());
  return violations
    .filter(({ impact }: any) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }: any) =>
      nodes.map(({ target, failureSummary }: any) => `${id} ${target}: ${failureSummary}`),
    );
}

/** The parts of the panel that reach past its right edge. */
export function spilled({ panel }: EditorWindow) {
  return panel
    .locator('body')
    .evaluate((element) =>
      [...element.querySelectorAll('*')]
        .filter((part) => part.getBoundingClientRect().right > innerWidth + 0.5)
        .map((part) => part.outerHTML.slice(0, 80)),
    );
}

export const THEMES = {
  'Dark Modern': 'vscode-dark',
  'Light Modern': 'vscode-light',
  'Dark High Contrast': 'vscode-high-contrast',
  'Light High Contrast': 'vscode-high-contrast-light',
};

export async function chooseTheme(window: EditorWindow, theme: keyof typeof THEMES) {
  await window.command('Preferences: Color Theme');
  await window.quickInput.getByPlaceholder('Select Color Theme').fill(theme);
  await window.option(theme).click();
  await window.panel.locator(`body[data-vscode-theme-kind="${THEMES[theme]}"]`).waitFor();
}
