/** The type of the partition that Windows reserves on a GPT disk, as it is stored. */
const MICROSOFT_RESERVED = Buffer.from('16e3c9e35c0bb84d817df92df00215ae', 'hex');
const MBR_TYPES = [450, 466, 482, 498];
const NTFS = 7;

/** From the first sectors of a disk. */
export function looksLikeWindows(head: Buffer): boolean {
  const hasTable = head.length >= 512 && head.readUInt16BE(510) === 0x55aa;
  return (
    head.includes(MICROSOFT_RESERVED) ||
    head.toString('latin1', 3, 7) === 'NTFS' ||
    (hasTable && MBR_TYPES.some((offset) => head[offset] === NTFS))
  );
}
