// Tells example data, which a test picks at will, from constants that mean something: keywords, codes and limits.
import type { Token } from './tokens';

const PLACEHOLDER =
  /^(foo(bar)?|baz|quu?x|spam|eggs|hello|lorem|alice|bob|john|jane|dummy|asdf|qwerty|some(key|name|value|thing)|abc\w*|xyz)$/;
/** Three of a letter in a row, except as in "www", "IEEE", "viii" and the letters of date formats. */
const STUTTER = /(?![wydmseihzf])(\p{L})\1\1/u;
const COUNTING = /1234|\b123\b/;
/** Words with the punctuation that names have: "utf-8", "text/html", "--help", "<stdin>", "http://", "trust proxy". */
const NAME = /^[^\p{L}\d]*\p{L}[\p{L}\d]*((::|[-_./+:=' ]|[,;:] |\/\*\+?)[\p{L}\d]+)*[^\p{L}\d]*$/u;
/** Such as "2.0", "-0", "00:00", "127.0.0.1", "2xx", "7bit" and "2d". */
const PLAIN_NUMERAL =
  /^[-+]?\d{1,3}(\.\d)?[a-z%]?$|^\d+(xx|bits?|st|nd|rd|th)$|^(\W|[TZex]|[01]+|9{4,}|12[78]|255|24|1970)+$/;
const ESCAPE = /\\(u\{?[\da-f]+\}?|x[\da-f]{2}|[0-7]{1,3}|[a-z])|%[a-z]\b|%[\dA-F]{2}/gi;
const COMMON_NUMBERS = new Set([
  18, 20, 21, 23, 24, 28, 29, 30, 36, 50, 52, 53, 59, 60, 90, 99, 180, 270, 360, 365, 366,
]);

/** False for the constants that any code has, and for those in hexadecimal, which are codes and masks. */
export function isTelling({ kind, text }: Token): boolean {
  return kind === 'number' ? !/^-?([012]$|0x)/.test(text) : text.length > 1;
}

/** A made-up word, such as "foo", "ABCDEFG" or "nnn". */
export function hasPlaceholder(text: string): boolean {
  const plain = text.replace(ESCAPE, ' ');
  const words = plain.match(/\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+/gu) ?? [];
  // A whole alphabet, or the digits, is a character set.
  if (/abcdefghijklm|0123456789|abcdef$/i.test(plain) && plain.length > 6) return false;
  return COUNTING.test(plain) || words.some((word) => [PLACEHOLDER, STUTTER].some((is) => is.test(word.toLowerCase())));
}

/** Text with a structure of its own, such as "1.2.3-rc.1" or "a=b", which code would parse and not look up. */
export function isSampleText(text: string): boolean {
  const plain = text.replace(ESCAPE, ' ');
  if (hasPlaceholder(text)) return true;
  if (plain.replace(/[^\p{L}\d]/gu, '').length < 2 || PLAIN_NUMERAL.test(plain.trim())) return false;
  const isSingleLetters = /^\W*(\w\W+){2,}\w\W*$|^\p{L}[,\s]+\p{L}\W*$|\b\w=\w|\w=\p{L}\b/u.test(plain);
  const isUnclosed = /^[[({][^\])}]*$/.test(plain);
  return isSingleLetters || isUnclosed || /\d\.\d+\.\d/.test(plain) || !NAME.test(plain);
}

/** False for the numbers that programs single out: small ones, calendar and angle units, powers, and HTTP statuses. */
export function isSampleNumber(text: string): boolean {
  const number = Number(text);
  if (number < 0) return number < -2 && number > -100;
  if (!Number.isInteger(number)) return !/^0\.(0*1|5|25|75)$/.test(text);
  const isNearPowerOfTwo = [number - 1, number, number + 1].some((near) => Number.isInteger(Math.log2(near)));
  return !(
    number <= 16 ||
    COMMON_NUMBERS.has(number) ||
    isNearPowerOfTwo ||
    /^(10+|9+)$/.test(text) ||
    isStatusCode(text)
  );
}

export function isStatusCode(text: string): boolean {
  return /^([23]0|4[0-35]|5[01])\d$/.test(text);
}

/** Whether a variable's name says that its values are codes, each with a meaning of its own. */
export function namesACode(name = ''): boolean {
  return /(code|status|errno|port|version(_info)?|type|kind|signal|opcode|magic|char|byte|rune)$|^(c|ch|cp|b|r|rc|op)$/i.test(
    name,
  );
}
