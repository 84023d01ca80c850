import { SandporchError } from '../../../protocol/errors';
import type { Edition } from './wim';

/** Windows 10 1809 and Server 2019, the first with ConPTY. */
const OLDEST_BUILD = 17763;
const SERVER_2022 = 20348;
const WINDOWS_11 = 22000;
/** Windows 11 24H2 and Server 2025, which have a new Setup. */
export const NEW_SETUP_BUILD = 26100;

/** Microsoft's public keys, by edition. They only tell Setup what to install, and activate nothing. */
const GENERIC_KEYS: Record<string, string> = {
  Core: 'YTMG3-N6DKC-DKB77-7M9GH-8HVX7',
  CoreN: '4CPRK-NM3K3-X6XXQ-RXX86-WXCHW',
  CoreSingleLanguage: 'BT79Q-G7N6G-PGBYW-4YWX6-6F4BT',
  Education: 'YNMGQ-8RYV3-4PGQ3-C8XTP-7CFBY',
  EducationN: '84NGF-MHBT6-FXBX8-QWJK7-DRR8H',
  Professional: 'VK7JG-NPHTM-C97JM-9MPGT-3V66T',
  ProfessionalN: '2B87N-8KFHP-DKV6R-Y2C8J-PKCKT',
  ProfessionalEducation: '8PTT6-RNW4C-6V7J2-C2D3X-MHBPB',
  ProfessionalEducationN: 'GJTYN-HDMQY-FRR76-HVGC7-QPF8P',
  ProfessionalWorkstation: 'DXG7C-N36C4-C4HTG-X4T3X-2YV77',
  ProfessionalWorkstationN: 'WYPNQ-8C467-V2W6J-TX4WX-WT2RQ',
  Enterprise: 'NPPR9-FWDCX-D2C8J-H872K-2YT43',
  EnterpriseN: 'DPH2V-TTNVB-4X9Q3-TJR4H-KHJW4',
  EnterpriseS: 'M7XTQ-FN8P6-TTKYV-9D4CC-J462D',
  'ServerStandard 2k19': 'N69G4-B89J2-4G8F4-WWYCC-J464C',
  'ServerStandard 2k22': 'VDYBN-27WPP-V4HQT-9VMD4-VMK7H',
  'ServerStandard 2k25': 'TVRH6-WHNXV-R9WG3-9XRFY-MY832',
  'ServerDatacenter 2k19': 'WMDGN-G9PQG-XVVXX-R3X43-63DFG',
  'ServerDatacenter 2k22': 'WX4NM-KYWYW-QJJR4-XV3QB-6VM33',
  'ServerDatacenter 2k25': 'D764K-2NDRG-47T6Q-P8T8W-YP6DF',
};

/** The release, as virtio-win names its folders. */
export function releaseOf({ isServer, build }: Edition): string {
  if (!isServer) return build >= WINDOWS_11 ? 'w11' : 'w10';
  return build >= NEW_SETUP_BUILD ? '2k25' : build >= SERVER_2022 ? '2k22' : '2k19';
}

/** `wanted` is a number from the list, a whole name, or words that only one edition has, such as `pro`. */
export function chooseEdition(all: Edition[], wanted: string | undefined): Edition {
  const editions = all.filter(({ processor }) => processor === 'x64');
  if (editions.length === 0) {
    throw new SandporchError('usage', `That ISO has Windows for ${all[0]?.processor}. Download the one for x64.`);
  }
  const [chosen, ...others] = wanted === undefined ? editions : matching(editions, wordsOf(wanted));
  if (!chosen || others.length > 0) {
    const problem =
      wanted === undefined
        ? 'That ISO has several editions'
        : `${chosen ? 'Several editions match' : 'That ISO has no edition'} ${JSON.stringify(wanted)}`;
    const list = (chosen ? [chosen, ...others] : editions).map(({ index, title }) => `\n  ${index}  ${title}`);
    throw new SandporchError('usage', `${problem}. Give --edition with a name or a number:${list.join('')}`);
  }
  if (chosen.build < OLDEST_BUILD) {
    const way = 'Use Windows 10 1809, Server 2019 or a later one.';
    throw new SandporchError('usage', `${chosen.title} (build ${chosen.build}) is too old. ${way}`);
  }
  return chosen;
}

function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}

/** The editions that pass the strictest test which any does. */
function matching(editions: Edition[], words: string[]): Edition[] {
  const phrase = words.join(' ');
  const namesOf = ({ title, name, id }: Edition): string[] => [title, name, id].map((text) => wordsOf(text).join(' '));
  const tests: ((edition: Edition) => boolean)[] = [
    ({ index }) => phrase === String(index),
    // Server's editions with and without a desktop share an id, and the title of the second begins the first's.
    ({ title }) => wordsOf(title).join(' ') === phrase,
    (edition) => namesOf(edition).includes(phrase),
    (edition) => !edition.isServer && namesOf(edition).some((name) => name.replace(/^windows \d+ /, '') === phrase),
    (edition) => /\D/.test(phrase) && words.every((word) => wordsOf(`${edition.title} ${edition.name}`).includes(word)),
  ];
  return tests.map((test) => editions.filter(test)).find((found) => found.length > 0) ?? [];
}

/** The key that gets Setup past its question. Evaluation editions take none. */
export function setupKeyFor(edition: Edition, given: string | undefined): string | undefined {
  const isEvaluation = /Eval/.test(edition.id);
  if (given === undefined) {
    const generic = GENERIC_KEYS[edition.isServer ? `${edition.id} ${releaseOf(edition)}` : edition.id];
    if (generic || isEvaluation) return generic;
    throw new SandporchError('usage', `Setup asks for a key for ${edition.title}. Give yours with --product-key.`);
  }
  if (isEvaluation) {
    throw new SandporchError(
      'usage',
      `${edition.title} is an evaluation, which takes no key. Leave out --product-key.`,
    );
  }
  const characters = given.toUpperCase().replace(/[\s\p{Pd}]/gu, '');
  if (/^[A-Z\d]{25}$/.test(characters)) return characters.match(/.{5}/g)!.join('-');
  throw new SandporchError('usage', 'A product key has five groups of five letters and digits. Check --product-key.');
}
