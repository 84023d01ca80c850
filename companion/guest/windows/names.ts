const DEVICE = /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)/i;
/** Lone surrogates stand for bytes that are not UTF-8. */
const FORBIDDEN = /[<>"|?*\\\0-\x1f\ud800-\udfff]/u;

/** Why a file cannot have this name. Node could make some such files, but other programs could not open them. */
export function problemWithName(name: string): string | undefined {
  if (name.includes(':')) return 'a colon names a drive or a hidden stream of a file. Use another character';
  if (FORBIDDEN.test(name)) return 'a name cannot hold < > " | ? * or a control character';
  if (DEVICE.test(name)) return `${name.split('.')[0]} is the name of a device. Choose another`;
  if (/[. ]$/.test(name)) return 'a name cannot end with a dot or a space';
  return undefined;
}
