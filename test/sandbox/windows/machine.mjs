// Stands in for Windows inside a machine: `machine.mjs CONFIG QEMU_ARGUMENTS…`. The real QEMU runs setup.c on the real
// disks, and has the screen, the keyboard and the snapshot. The helper, taken from the machine's own disc, runs under
// Wine beside it, on a drive that belongs to this machine. So what commands write is not in QEMU's disk.
import { execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';

const [configFile, ...args] = process.argv.slice(2);
const { qemu, bridge, env } = JSON.parse(fs.readFileSync(configFile, 'utf8'));
const disc = /^file=(.*),format=raw,if=none,id=runtime/m.exec(args.join('\n'))[1].replaceAll(',,', ',');
const drive = join(dirname(disc), 'drive');
const power = join(drive, 'power');
const monitor = `${configFile}.${process.pid}`;
const onZ = (path) => `Z:${path.replaceAll('/', '\\')}`;

/** Under a lock, since a machine whose letter another took would work on Z:, in the test's own project. */
function mountDrive() {
  const script = `for letter in e f g h i j k l m n o p q r s t u v w x y; do
    [ -e $letter: ] || exec ln -sfn "$0" $letter:
  done; exit 1`;
  execFileSync('flock', ['.', 'sh', '-c', script, drive], { cwd: join(env.WINEPREFIX, 'dosdevices'), env });
}

if (!fs.existsSync(drive)) {
  execFileSync('7zz', ['x', `-o${drive}`, disc], { env });
  // Wine's shutdown.exe does nothing. Node under that name runs the script that its first flag names.
  fs.mkdirSync(join(drive, 'bin'));
  fs.linkSync(join(drive, 'sandporch/porch-helper.exe'), join(drive, 'bin/shutdown.exe'));
  for (const flag of 'rs')
    fs.writeFileSync(join(drive, `${flag}.js`), `require('fs').writeFileSync('/power', '${flag}')`);
  mountDrive();
}

const passed = args.includes('-incoming') ? [3, 4, 5] : [3, 4];
const machine = spawn('setpriv', ['--pdeathsig', 'KILL', qemu, ...args, '-monitor', `unix:${monitor},server,nowait`], {
  stdio: ['pipe', 'ignore', 'inherit', ...passed],
  env,
});
machine.on('exit', (code) => process.exit(code ?? 1));

const server = createServer({ noDelay: true }, (port) => {
  process.stdin.pipe(port.on('error', () => undefined)).pipe(process.stdout, { end: false });
  const looking = setInterval(() => {
    const key = fs.existsSync(power) && fs.readFileSync(power, 'utf8');
    if (!key) return;
    clearInterval(looking);
    fs.rmSync(power);
    port.destroy();
    // What QEMU says when the guest's driver closes the port.
    fs.writeSync(3, '{"event": "VSERPORT_CHANGE", "data": {"open": false, "id": "port"}}\r\n');
    const keyboard = connect(monitor).on('error', () => undefined);
    setInterval(() => keyboard.resume().write(`sendkey ${key}\n`), 500);
  }, 100);
}).listen(0, '127.0.0.1', () => {
  const [, bundle] = /porch-helper\.exe %~d0(\S+)/.exec(fs.readFileSync(join(drive, 'sandporch/boot.cmd'), 'utf8'));
  const words = [onZ(bridge), `${server.address().port}`, onZ(drive) + bundle, onZ(join(drive, 'helper.log'))];
  const own = { ...env, WINEPATH: `${onZ(join(drive, 'bin'))};${env.WINEPATH}` };
  spawn('wine', [join(drive, 'sandporch/porch-helper.exe'), ...words], { cwd: drive, env: own, stdio: 'ignore' });
});
