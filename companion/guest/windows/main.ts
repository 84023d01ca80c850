// The guest helper on Windows: `guest-windows.cjs PORT`.
import { messageOf } from '../../protocol/errors';
import { streamTransport } from '../../protocol/link/transport';
import { serveHost } from '../helper';
import { WINDOWS } from './platform';
import { SerialPort } from './serial-port';

SerialPort.open(process.argv[2]!).then(
  (port) => serveHost(streamTransport(port, port), WINDOWS),
  (error: unknown) => {
    console.error(messageOf(error));
    process.exit(1);
  },
);
