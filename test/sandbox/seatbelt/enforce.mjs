// Prints the command that enforces a profile on Linux: bubblewrap for its files, and Landlock for its TCP ports and
// signals. As on a Mac there is no /proc, and the process table and the loopback are the host's.
// Mach services, sysctls and UDP are parsed but not enforced, and a refused file is missing, where macOS says EPERM.
import { lstatSync, readlinkSync } from 'node:fs';
import { parseArguments } from './sbpl.mjs';

/** Its arguments: whether to scope signals, the ports to bind, the ports to connect to, and the command. */
const LANDLOCK = `
my ($scoped, $binds, $connects, @command) = @ARGV;
my $handled = pack('QQQ', 0, 3, $scoped ? 2 : 0);
my $rules = syscall(444, $handled, 24, 0);
die "sandbox-exec: sandbox_apply: $!\\n" if $rules < 0;
for my $pair ([1, $binds], [2, $connects]) {
  for my $port (split /,/, $pair->[1]) {
    my $rule = pack('QQ', $pair->[0], $port);
    syscall(445, $rules, 2, $rule, 0) == 0 or die "sandbox-exec: port $port: $!\\n";
  }
}
syscall(${process.arch === 'x64' ? 157 : 167}, 38, 1, 0, 0, 0) == 0 && syscall(446, $rules, 0) == 0 or die "sandbox-exec: $!\\n";
exec @command or die "sandbox-exec: execvp() of '$command[0]' failed: $!\\n";`;

function mounts({ paths, allows }) {
  const accessTo = (path) =>
    allows('file-write-data', { path }) ? '--bind' : allows('file-read-data', { path }) ? '--ro-bind' : undefined;
  const options = [];
  const masks = [];
  const placed = [];
  for (const path of paths.filter((path) => !/^\/(dev(\/|$)|$)/.test(path)).sort((a, b) => a.length - b.length)) {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats) continue;
    const access = accessTo(path);
    const around = placed.findLast((mount) => path.startsWith(`${mount.path}/`))?.access;
    if (stats.isSymbolicLink()) {
      // The kernel checks resolved paths, so a rule for what is under a link matches nothing.
      if (!around && allows('file-read-metadata', { path })) options.push('--symlink', readlinkSync(path), path);
    } else if (access !== around) {
      if (access) options.push(access, path, path);
      else if (stats.isDirectory()) options.push('--tmpfs', (masks[masks.length] = path));
      else options.push('--ro-bind', '/dev/null', path);
      placed.push({ path, access });
    } else if (!access && stats.isDirectory() && allows('file-read-metadata', { path })) options.push('--dir', path);
  }
  return [...options, '--dev', '/dev', ...[...masks, '/'].flatMap((path) => ['--remount-ro', path])];
}

try {
  const profile = parseArguments(process.argv.slice(2));
  const named = new Set(process.argv.join().match(/(?<=localhost:)\d+/g));
  const ports = (operation, end) =>
    [...named]
      .filter((port) => profile.allows(operation, { protocol: 'tcp', [end]: { host: 'localhost', port } }))
      .join();
  const scoped = profile.allows('signal', { target: 'others' }) ? '0' : '1';
  const command = [
    ...['/usr/bin/perl', '-e', LANDLOCK, scoped, ports('network-bind', 'local'), ports('network-outbound', 'remote')],
    ...['/usr/bin/bwrap', '--unshare-user', '--cap-drop', 'ALL', ...mounts(profile), ...profile.command],
  ];
  console.log(command.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' '));
} catch (error) {
  console.error(`sandbox-exec: ${error.message}`);
  process.exit(65);
}
