import { Readable } from 'node:stream';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { startSite } from '../egress/support';
import { requirePrograms } from '../support/engines';
import { makeProject, TEST_ENV } from '../support/folders';
import { testHome } from '../support/home';
import { median, memoryMb, record } from './support/measure';
import { SRT_PROGRAMS, srtWarm } from './support/srt';

requirePrograms('curl', ...SRT_PROGRAMS);

const MEGABYTE = Buffer.alloc(1 << 20, 'sandporch');
const SIZE_MB = 200;

/** Adds up curl's lines of size and seconds. */
function transferMs(output: string, bytes: number) {
  const rows = output.trim().split('\n');
  const sum = (column: number) => rows.reduce((total, row) => total + Number(row.split(' ')[column]), 0);
  expect(sum(0)).toBe(bytes);
  return sum(1) * 1000;
}

test('downloads through the proxy', async () => {
  const site = await startSite(({ url }, response) => {
    if (url !== '/big') return response.end('ok');
    response.setHeader('content-length', SIZE_MB << 20);
    Readable.from(Array(SIZE_MB).fill(MEGABYTE)).pipe(response);
  });
  const home = testHome();
  const session = await home.start(makeProject(), { allow: ['localhost'], allowPrivate: true });
  const { pid } = await home.json('companion', 'status');
  const srt = await srtWarm(['localhost']);
  // srt's relay is not yet listening when a command starts, so curl waits a moment and times itself.
  const curl = (args: string) =>
    `sleep 0.3; curl -fsSk --noproxy '' -o /dev/null -w '%{size_download} %{time_total}\\n' ${args}`;

  async function compare(what: string, url: string, bytes: number, goal?: number) {
    const [ours, peer, direct]: [number[], number[], number[]] = [[], [], []];
    for (let round = 0; round < 7; round++) {
      ours.push(transferMs((await session.exec(curl(url))).output, bytes));
      peer.push(transferMs((await srt(curl(url))).stdout, bytes));
      const { stdout } = await execa('sh', ['-c', curl(url)], { env: TEST_ENV, extendEnv: false });
      direct.push(transferMs(stdout, bytes));
    }
    record({ what, value: median(ours), peer: { name: 'no proxy', value: median(direct) }, goal });
    record({ what, value: median(ours), peer: { name: "srt's proxy", value: median(peer) } });
  }

  await session.exec(curl(site.http('localhost')));
  const before = memoryMb(pid, 'VmHWM');
  await compare('200 MB through the proxy, HTTP', `${site.http('localhost')}/big`, SIZE_MB << 20, 1.5);
  await compare('200 MB through the proxy, HTTPS', `${site.https('localhost')}/big`, SIZE_MB << 20, 1.5);
  await compare('200 small requests through the proxy', `'${site.http('localhost')}/[1-200]'`, 400);

  // A reader that is slower than the server is what would fill a buffer.
  expect((await session.exec(curl(`--limit-rate 40M ${site.http('localhost')}/big`))).exitCode).toBe(0);
  record({ what: "the companion's growth over those", value: memoryMb(pid, 'VmHWM') - before, unit: 'MB', goal: 100 });
});
