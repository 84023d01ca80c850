// Stands in for the `multipass` command, after the source of Multipass 1.16: its flags, JSON, messages and exit codes.
// An instance is a Debian system in namespaces, on a bridge. Arguments: the state folder, then the command's own.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const [state, command, ...args] = process.argv.slice(2);
const textOf = (...path) => (fs.existsSync(join(state, ...path)) ? fs.readFileSync(join(state, ...path), 'utf8') : '');
const { image, networkPid, env } = JSON.parse(textOf('config.json'));
const folderOf = (name) => join(state, 'instances', name);
const recordOf = (name) => JSON.parse(textOf('instances', name, 'record.json') || 'null');
const print = (value) => console.log(JSON.stringify(value, undefined, 4));
const FORMAT = { format: { type: 'string' } };
const SOCKET = '/var/snap/multipass/common/multipass_socket';
const FAULTS = {
  down: `cannot connect to the multipass socket\nPlease ensure multipassd is running and '${SOCKET}' is accessible`,
  denied: `multipass socket access denied\nPlease check that you have read/write permissions to '${SOCKET}'`,
  unauthenticated:
    "The client is not authenticated with the Multipass service.\nPlease use 'multipass authenticate' before proceeding.",
};

function exit(code, message) {
  fs.writeSync(2, `${message}\n`);
  process.exit(code);
}
const fail = (message) => exit(2, `${command} failed: ${message}`);

function parse(options) {
  try {
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
    if (options.format && values.format !== 'json') throw new Error('The stand-in prints only JSON.');
    if (textOf('fault') && command !== 'version') fail(FAULTS[textOf('fault')]);
    return { ...values, positionals };
  } catch (error) {
    return exit(1, error.message);
  }
}

const existing = (name) => recordOf(name) ?? fail(`The following errors occurred:\ninstance "${name}" does not exist`);
const megabytes = (size) => Number(/^(\d+)[MG]$/.exec(size)?.[1]) * (size.endsWith('G') ? 1024 : 1);

const commands = {
  version() {
    parse(FORMAT);
    const version = textOf('version') || '1.16.1';
    print({ multipass: version, ...(!textOf('fault') && { multipassd: version }) });
  },

  list() {
    parse(FORMAT);
    const names = fs.readdirSync(join(state, 'instances')).filter(recordOf);
    const row = (name) => ({ name, state: 'Running', ipv4: recordOf(name).ipv4, release: 'Ubuntu 24.04 LTS' });
    print({ list: names.map(row) });
  },

  info() {
    const [name] = parse(FORMAT).positionals;
    print({ errors: [], info: { [name]: { state: 'Running', ipv4: existing(name).ipv4, mounts: {} } } });
  },

  async launch() {
    const text = { type: 'string' };
    const { name, positionals, ...sizes } = parse({ name: text, cpus: text, memory: text, disk: text });
    const { cpus = '1', memory = '1G', disk = '5G' } = sizes;
    const [release = '24.04', ...more] = positionals;
    if (more.length > 0) exit(1, 'Too many arguments supplied');
    if (!/^[1-9]\d*$/.test(cpus)) exit(1, `Error: invalid CPU count '${cpus}', need a positive integer value.`);
    const invalid = (detail) => fail(`Invalid arguments supplied\n${detail}`);
    if (!/^[a-z]([a-z\d-]*[a-z\d])?$/i.test(name)) invalid(`Invalid instance name supplied: ${name}`);
    if (!(megabytes(memory) >= 512)) invalid(`Invalid memory size value supplied: ${memory}.`);
    if (!(megabytes(disk) >= 1024)) invalid(`Invalid disk size value supplied: ${disk}.`);
    if (fs.existsSync(folderOf(name))) fail(`instance "${name}" already exists`);
    fs.writeSync(1, `\x1B[2K\x1B[0A\x1B[0ECreating ${name}  \b/\b-\b \rRetrieving image: 50%`);
    if (release.includes(':')) fail(`Remote "${release.split(':')[0]}" is unknown or unreachable.`);
    if (release !== '24.04') fail(`Unable to find an image matching "${release}" in remote "release".`);
    fs.mkdirSync(folderOf(name));
    const service = [fileURLToPath(import.meta.url), state, 'prepare', name];
    const [code] = await once(spawn(process.execPath, service, { detached: true, stdio: 'ignore' }), 'exit');
    if (code !== 0) fail('The following errors occurred:\ntimed out waiting for initialization to complete');
    console.log(`Launched: ${name}`);
  },

  /** The service's side of a launch. It outlives its client, and the instance is unknown until it is done. */
  async prepare() {
    const [name] = args;
    while (textOf('hold')) await sleep(50);
    const namespaces = ['--mount', '--net', '--uts', '--ipc', '--pid', '--fork'];
    const script = fileURLToPath(new URL('boot.sh', import.meta.url));
    const options = { env, detached: true, stdio: ['ignore', 'pipe', 'ignore'] };
    const machine = spawn('unshare', [...namespaces, 'bash', script, image, folderOf(name), name], options);
    machine.on('exit', () => process.exit(1));
    await once(machine.stdout, 'data');
    const pid = Number(execFileSync('pgrep', ['--parent', machine.pid], { env }));
    const host = `${(pid >> 8) % 256}.${(pid % 253) + 2}`;
    const inNamespaces = (target, flag, lines) =>
      execFileSync('nsenter', ['--target', target, flag, 'sh', '-ec', lines], { env });
    inNamespaces(
      networkPid,
      '--net',
      `ip link add tap${pid} type veth peer name ens3 netns ${pid}; ip link set tap${pid} master mpqemubr0 up`,
    );
    inNamespaces(
      pid,
      '--all',
      `ip addr add 10.77.${host}/16 dev ens3; ip addr add fd77::${host.replace('.', ':')}/64 dev ens3 nodad
      ip link set ens3 up; ip route add default via 10.77.0.1\n${textOf('image-script')}`,
    );
    fs.writeFileSync(join(folderOf(name), 'draft'), JSON.stringify({ pid, ipv4: [`10.77.${host}`] }));
    fs.renameSync(join(folderOf(name), 'draft'), join(folderOf(name), 'record.json'));
    process.exit(0);
  },

  async exec() {
    const [name, ...words] = parse({ 'no-map-working-directory': { type: 'boolean' } }).positionals;
    if (words.length === 0) exit(1, 'Wrong number of arguments');
    const { pid } = recordOf(name) ?? fail(`instance "${name}" does not exist`);
    const escape = (word) => word.replace(/[^\w\n]/g, '\\$&').replaceAll('\n', '"\n"') || "''";
    const login = ['setpriv', '--reuid=ubuntu', '--regid=ubuntu', '--init-groups', '--reset-env'];
    const shell = ['bash', '--norc', '-c', `cd && ${words.map(escape).join(' ')}`];
    // As over SSH, the command outlives its client and sees only the end of its input.
    const remote = spawn('nsenter', ['--target', pid, '--all', ...login, ...shell], { env, detached: true });
    process.stdin.pipe(remote.stdin.on('error', () => undefined));
    remote.stdout.pipe(process.stdout.on('error', () => process.exit(255)));
    remote.stderr.pipe(process.stderr);
    const [code] = await once(remote, 'close');
    process.exitCode = code ?? 255;
    process.stdin.destroy();
  },

  async delete() {
    const { purge, positionals } = parse({ purge: { type: 'boolean' } });
    if (!purge) exit(1, 'The stand-in only purges.');
    for (const [name, { pid }] of positionals.map((name) => [name, existing(name)])) {
      // The service takes one request at a time, so of two that race the second finds nothing.
      try {
        fs.rmSync(join(folderOf(name), 'record.json'));
      } catch {
        existing(name);
      }
      process.kill(pid, 'SIGKILL');
      while (fs.existsSync(`/proc/${pid}`)) await sleep(20);
      execFileSync('rm', ['-rf', folderOf(name)], { env });
    }
  },
};

fs.appendFileSync(join(state, 'calls'), `${JSON.stringify([command, ...args])}\n`);
// AppArmor's answer to a snap that is given another snap's sockets.
if ([0, 1, 2].some((descriptor) => fs.fstatSync(descriptor).isSocket())) process.exit(1);
await (commands[command] ?? (() => exit(1, `Error: Unknown command or alias '${command}'`)))();
