import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { answerFile, type Answers } from '../../../companion/sandbox/vm/windows/answer-file';
import { requirePrograms } from '../../support/engines';

const edition = { index: 6, title: '', name: '', id: '', processor: 'x64', build: 26100, isServer: false, bytes: 1 };
const KEY = 'AAAAA-BBBBB-CCCCC-DDDDD-22222';
const CASES: Record<string, Answers> = {
  generic: { edition: { ...edition, language: 'de-DE' }, setupKey: KEY, keepsKey: false },
  own: { edition: { ...edition, language: 'en-GB' }, setupKey: KEY, keepsKey: true },
  evaluation: { edition: { ...edition, language: '</a>&"' }, keepsKey: false },
};

const xmllint = (input: string, ...args: string[]) =>
  execFileSync('xmllint', [...args, '-'], { input, encoding: 'utf8', stdio: 'pipe' }).trim();
const query = async (name: string, path: string) =>
  xmllint((await answerFile(CASES[name]!)).replace(/ xmlns="[^"]*"/, ''), '--xpath', path);

describe('the answer file, as libxml2 reads it', () => {
  requirePrograms('xmllint');

  test("it names the edition, the disc's language and a US keyboard", async () => {
    expect(await query('generic', 'string(//MetaData[Key="/IMAGE/INDEX"]/Value)')).toBe('6');
    expect(await query('generic', 'count(//UILanguage[.="de-DE"]) = count(//UILanguage)')).toBe('true');
    expect(await query('generic', 'count(//InputLocale[.="0409:00000409"])')).toBe('2');
    expect(await query('evaluation', 'string(//UILanguage)')).toBe('</a>&"');
  });

  test("only the user's own key is kept, and an evaluation has none", async () => {
    const keys = (name: string) => query(name, `count(//*[text()="${KEY}"])`);
    expect([await keys('generic'), await keys('own')]).toEqual(['1', '2']);
    expect(await query('evaluation', 'count(//ProductKey/Key)')).toBe('0');
  });

  test.each(Object.keys(CASES))("%s: it keeps Setup's rules on empty values, lengths and accounts", async (name) => {
    expect(await query(name, 'count(//*[not(*) and not(normalize-space())])')).toBe('0');
    expect(await query(name, 'count(//Path[string-length() > 259])')).toBe('0');
    expect(await query(name, '//AutoLogon/Username = //LocalAccount/Name')).toBe('true');
    expect(await query(name, '//AutoLogon/Password/Value = //LocalAccount/Password/Value')).toBe('true');
  });

  // The schema is Microsoft's and may not be passed on. docs/windows.md says where to get it.
  const schema = process.env.UNATTEND_XSD;
  test.skipIf(!schema).each(Object.keys(CASES))('%s: it is valid by the schema in UNATTEND_XSD', async (name) => {
    const xml = await answerFile(CASES[name]!);
    xmllint(xml, '--noout', '--schema', schema!);
    expect(() => xmllint(xml.replace('"specialize"', '"other"'), '--noout', '--schema', schema!)).toThrow(/pass/);
  });
});
