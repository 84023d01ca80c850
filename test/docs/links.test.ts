import { existsSync, readFileSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';

const root = path.resolve(import.meta.dirname, '../..');
const manual = readdirSync(path.join(root, 'docs')).map((name) => `docs/${name}`);

const prose = (file: string): string => readFileSync(path.resolve(root, file), 'utf8').replace(/^```[^]*?^```/gm, '');

/** The anchors that GitHub gives a page's headings. */
const anchors = (file: string): string[] =>
  [...prose(file).matchAll(/^#+ (.*)/gm)].map(([, title = '']) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each(['README.md', 'CHANGELOG.md', ...manual])('the links in %s lead to a file and a heading', (page) => {
  const links = [...prose(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].map(([, link = '']) => link);
  const broken = links.filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file ? path.resolve(root, path.dirname(page), file) : path.resolve(root, page);
    return !existsSync(target) || (anchor !== undefined && !anchors(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test('the README lists every page of the manual', () => {
  expect(manual.filter((page) => !prose('README.md').includes(`(${page})`))).toEqual([]);
});
