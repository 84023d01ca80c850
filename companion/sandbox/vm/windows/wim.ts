// install.wim, install.esd and the first part of a split install.swm all describe their editions in the same XML.

const MAGIC = 'MSWIM\0\0\0';
const HEADER_BYTES = 208;
/** Where the header has the XML's size, in seven bytes, and its offset. The XML is never compressed. */
const XML_SIZE_AT = 0x48;
const XML_OFFSET_AT = 0x50;
/** Real ones have under 100 KB. */
const LARGEST_XML = 4 << 20;

const PROCESSORS: Record<string, string> = { 0: '32-bit x86', 5: '32-bit Arm', 9: 'x64', 12: 'Arm64' };

export interface Edition {
  /** Counts from 1. */
  index: number;
  /** As Setup lists it, in the disc's language. */
  title: string;
  /** In English, such as "Windows 11 Pro". */
  name: string;
  /** Such as `Professional` or `ServerStandardEval`. */
  id: string;
  processor: string;
  build: number;
  isServer: boolean;
  language: string;
  /** Its size once installed. */
  bytes: number;
}

interface ImageElement {
  INDEX?: string;
  NAME?: string;
  DISPLAYNAME?: string;
  TOTALBYTES?: string;
  WINDOWS?: {
    ARCH?: string;
    EDITIONID?: string;
    INSTALLATIONTYPE?: string;
    VERSION?: { BUILD?: string };
    LANGUAGES?: { DEFAULT?: string; LANGUAGE?: string[] };
  };
}

/** Empty if the bytes are not a whole WIM file. */
export async function readEditions(bytes: AsyncIterable<Buffer>): Promise<Edition[]> {
  const xml = await readXml(bytes);
  const { XMLParser, XMLValidator } = await import('fast-xml-parser');
  if (!xml || XMLValidator.validate(xml) !== true) return [];
  const { WIM } = new XMLParser({
    ...{ ignoreAttributes: false, attributeNamePrefix: '', parseTagValue: false },
    isArray: (name) => name === 'IMAGE' || name === 'LANGUAGE',
  }).parse(xml) as { WIM?: { IMAGE?: ImageElement[] } };
  return (WIM?.IMAGE ?? []).flatMap(({ INDEX, NAME = '', DISPLAYNAME, TOTALBYTES, WINDOWS }) =>
    WINDOWS?.EDITIONID && WINDOWS.EDITIONID !== 'WindowsPE'
      ? {
          index: Number(INDEX),
          title: String(DISPLAYNAME || NAME),
          name: String(NAME),
          id: String(WINDOWS.EDITIONID),
          processor: PROCESSORS[String(WINDOWS.ARCH)] ?? 'an unknown processor',
          build: Number(WINDOWS.VERSION?.BUILD ?? 0),
          isServer: String(WINDOWS.INSTALLATIONTYPE).startsWith('Server'),
          language: String(WINDOWS.LANGUAGES?.DEFAULT ?? WINDOWS.LANGUAGES?.LANGUAGE?.[0] ?? 'en-US'),
          bytes: Number(TOTALBYTES ?? 0),
        }
      : [],
  );
}

async function readXml(bytes: AsyncIterable<Buffer>): Promise<string | undefined> {
  let header = Buffer.alloc(0);
  let position = 0;
  const pieces: Buffer[] = [];
  for await (const chunk of bytes) {
    const from = position;
    position += chunk.length;
    if (from < HEADER_BYTES) header = Buffer.concat([header, chunk.subarray(0, HEADER_BYTES)]);
    if (position < HEADER_BYTES) continue;
    const [start, size] = [header.readUIntLE(XML_OFFSET_AT, 6), header.readUIntLE(XML_SIZE_AT, 6)];
    if (header.toString('latin1', 0, MAGIC.length) !== MAGIC || size > LARGEST_XML) return undefined;
    if (position > start) pieces.push(chunk.subarray(Math.max(0, start - from), start + size - from));
    if (position >= start + size) return new TextDecoder('utf-16le').decode(Buffer.concat(pieces));
  }
  return undefined;
}
