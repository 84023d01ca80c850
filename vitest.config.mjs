import { defineConfig } from 'vitest/config';
import { processNamespacePool } from './test/support/process-namespace.mjs';

// A file's name says what it needs: `.test` nothing, `.int.test` the build and real engines, `.e2e.test` the editor.
// `.cluster.test` starts Kubernetes, which takes too long for every run: see `npm run test:cluster`.
const slow = { testTimeout: 120_000, hookTimeout: 600_000, expect: { poll: { timeout: 30_000, interval: 50 } } };

// Plain `npm test` leaves these out, to stay under 25 minutes on two cores. `npm run test:all` has them.
const LONG_RUNNING = [
  'agent/{eval,installed/real-agents}.int',
  'cli/conformance/whole.int',
  'egress/clients.int',
  'install/{packages,start}.int',
  'projects/{start,stores}.int',
  'proof/runners-{compiled,frameworks}.int',
  'publish/gitea.int',
  'sandbox/{docker,remote-docker,remote-podman,vm}.int',
  'sandbox/multipass/*.int',
  'sandbox/seatbelt.int',
  'sandbox/windows/*.int',
  'session/{damaged,memory}.int',
  'soak/*.int',
  'windows-guest/*.int',
  'workspace/apply-{folding,property,views}.int',
  'e2e/{attempts,choices,containers,desktop,forge,linked-folder,projects}.e2e',
  'e2e/{review,starting,story,upgrade,without-code}.e2e',
];
const exclude = process.env.SKIP_LONG_RUNNING ? LONG_RUNNING.map((name) => `test/${name}.test.ts`) : [];

// These start Seatbelt's reaper, which signals every process that it may.
const OWN_PROCESSES = ['test/sandbox/seatbelt.int.test.ts', 'test/sandbox/seatbelt/probe.int.test.ts'];

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      {
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['**/*.{int,e2e,cluster}.test.ts'],
          testTimeout: 30_000,
        },
      },
      {
        test: {
          name: 'integration',
          include: ['test/**/*.int.test.ts'],
          exclude: [...exclude, ...OWN_PROCESSES],
          ...slow,
        },
      },
      { test: { name: 'own-processes', include: OWN_PROCESSES, exclude, pool: processNamespacePool, ...slow } },
      ...(process.env.TEST_CLUSTER
        ? [{ test: { name: 'cluster', include: ['test/**/*.cluster.test.ts'], ...slow } }]
        : []),
      {
        test: {
          name: 'editor',
          include: ['test/**/*.e2e.test.ts'],
          exclude,
          ...slow,
          testTimeout: 300_000,
          // The files share one code-server, and so one companion.
          globalSetup: ['test/e2e/support/global-setup.ts'],
          fileParallelism: false,
        },
      },
    ],
  },
});
