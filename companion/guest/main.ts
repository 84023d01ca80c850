// The guest helper: the one program that runs inside every sandbox. Windows has its own entry point, in `windows`.
import { POD_FLAG } from '../protocol/guest/pod';
import { serveHost } from './helper';
import { streamToHost } from './stream';
import { UNIX } from './unix';

// An agent's `pkill node` must miss the helper.
process.title = 'porch-helper';

serveHost(streamToHost(process.argv.includes(POD_FLAG)), UNIX);
