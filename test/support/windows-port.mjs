// Stands in for the virtio port: `windows-port.mjs TCP_PORT BUNDLE LOG` starts the helper on a named pipe, and joins
// that to the test's socket. Under Wine, Node cannot use a Unix pipe as its standard input or output.
import { spawn } from 'node:child_process';
import { openSync } from 'node:fs';
import { connect, createServer } from 'node:net';

const [port, bundle, log] = process.argv.slice(2);
const pipe = `\\\\.\\pipe\\sandporch-test-port-${port}`;
const errors = openSync(log, 'a');
spawn(process.execPath, [bundle, pipe], { stdio: ['ignore', errors, errors] }).on('exit', () => process.exit());
// A real port also appears after the helper has started.
setTimeout(() => {
  createServer((helper) => {
    const host = connect({ host: '127.0.0.1', port: Number(port), noDelay: true });
    host.on('error', () => undefined).on('close', () => helper.destroy());
    helper.on('error', () => undefined);
    host.pipe(helper).pipe(host);
  }).listen(pipe);
}, 500);
