import { describe, expect, test } from 'vitest';
import { chooseEdition, releaseOf, setupKeyFor } from '../../../companion/sandbox/vm/windows/editions';
import type { Edition } from '../../../companion/sandbox/vm/windows/wim';

const list = (rows: [title: string, id: string, name?: string][], more: Partial<Edition> = {}): Edition[] =>
  rows.map(([title, id, name = title], at) => ({
    ...{ index: at + 1, title, name, id, processor: 'x64', build: 26100, isServer: false, language: 'en-US', bytes: 1 },
    ...more,
  }));

const CONSUMER = list([
  ['Windows 11 Famille', 'Core', 'Windows 11 Home'],
  ['Windows 11 Éducation', 'Education', 'Windows 11 Education'],
  ['Windows 11 Professionnel', 'Professional', 'Windows 11 Pro'],
  ['Windows 11 Professionnel N', 'ProfessionalN', 'Windows 11 Pro N'],
  ['Windows 11 Professionnel Éducation', 'ProfessionalEducation', 'Windows 11 Pro Education'],
]);
const SERVER = list(
  [
    ['Windows Server 2022 Standard Evaluation', 'ServerStandardEval', 'Windows Server 2022 SERVERSTANDARDCORE'],
    ['Windows Server 2022 Standard Evaluation (Desktop Experience)', 'ServerStandardEval'],
    ['Windows Server 2022 Datacenter Evaluation', 'ServerDatacenterEval'],
    ['Windows Server 2022 Datacenter Evaluation (Desktop Experience)', 'ServerDatacenterEval'],
  ],
  { isServer: true, build: 20348 },
);

describe('choosing an edition', () => {
  test.each([
    [CONSUMER, 'pro', 3],
    [CONSUMER, ' Windows 11  PRO ', 3],
    [CONSUMER, 'Pro N', 4],
    [CONSUMER, 'education', 2],
    [CONSUMER, 'famille', 1],
    [CONSUMER, 'Professional', 3],
    [CONSUMER, '5', 5],
    [SERVER, 'standard desktop', 2],
    [SERVER, 'Windows Server 2022 Datacenter Evaluation', 3],
    [CONSUMER.slice(2, 3), undefined, 3],
  ])('%#: %2$s', (editions, wanted, index) => expect(chooseEdition(editions, wanted).index).toBe(index));

  test.each([
    [CONSUMER, undefined, /several editions.*--edition[^]*1 {2}Windows 11 Famille[^]*5 {2}Windows/],
    [CONSUMER, 'enterprise', /no edition "enterprise"[^]*3 {2}Windows 11 Professionnel/],
    [CONSUMER, '11', /no edition "11"/],
    [CONSUMER, '', /no edition ""/],
    [SERVER, 'standard', /Several editions match.*\n {2}1 .*\n {2}2 .*Experience\)$/],
    [SERVER, 'ServerStandardEval', /Several editions match/],
    [list([['Windows 11 Pro', 'Professional']], { processor: 'Arm64' }), 'pro', /for Arm64.*x64/],
    [list([['Windows 8.1 Pro', 'Professional']], { build: 9600 }), undefined, /build 9600\) is too old/],
  ])('refusal %#', (editions, wanted, message) => expect(() => chooseEdition(editions, wanted)).toThrow(message));
});

test('each release has its own drivers', () => {
  const release = (build: number, isServer: boolean) => releaseOf({ ...CONSUMER[0]!, build, isServer });
  expect([19045, 22631, 26200].map((build) => release(build, false))).toEqual(['w10', 'w11', 'w11']);
  expect([17763, 20348, 26100].map((build) => release(build, true))).toEqual(['2k19', '2k22', '2k25']);
});

test("Setup gets a generic key, the user's in any spelling, or none for an evaluation", () => {
  const pro = CONSUMER[2]!;
  expect(setupKeyFor(pro, undefined)).toMatch(/3V66T$/);
  expect(setupKeyFor({ ...SERVER[0]!, id: 'ServerStandard' }, undefined)).toMatch(/VMK7H$/);
  expect(setupKeyFor(pro, ' aaaaa bbbbb–cccccddddd-22222\n')).toBe('AAAAA-BBBBB-CCCCC-DDDDD-22222');
  expect(setupKeyFor(SERVER[0]!, undefined)).toBeUndefined();
  expect(() => setupKeyFor(SERVER[0]!, 'A'.repeat(25))).toThrow(/evaluation/);
  expect(() => setupKeyFor(pro, 'AAAAA-<b>')).toThrow(/five groups/);
  expect(() => setupKeyFor({ ...pro, id: 'CloudEdition' }, undefined)).toThrow(/--product-key/);
});
