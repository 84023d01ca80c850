// The entry of the thread that parses one page. A large or hostile page can take seconds, which the companion's own
// thread cannot spare.
import { parentPort, workerData } from 'node:worker_threads';
import { type ExtractJob, extractText } from './extract';

parentPort?.postMessage(extractText(workerData as ExtractJob));
