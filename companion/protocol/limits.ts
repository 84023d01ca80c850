const KIB = 1024;
const MIB = 1024 * KIB;

/** Every limit that a user, an agent or a guest can meet. docs/reference.md lists them from here. */
export const LIMITS = {
  /** One message on any link. Anything larger travels on a channel. */
  messageBytes: 32 * MIB,
  /** How much a channel's sender may have in flight. */
  channelWindowBytes: 256 * KIB,
  channelsPerLink: 4096,
  commandBytes: 8 * MIB,
  /** One message to `sandporch mcp`. */
  mcpMessageBytes: 10 * MIB,
  commandDefaultSeconds: 120,
  commandMaxSeconds: 900,
  /** A command's `output`, head and tail together. */
  outputBytes: 512 * KIB,
  /** What a model reads of one result, and what the log keeps of it. */
  resultTextBytes: 16 * KIB,
  namedTerminals: 16,
  viewersPerTerminal: 64,
  scrollbackLines: 10_000,
  keysPerCall: 1000,
  agentWriteBytes: 16 * KIB,
  messageChars: 200_000,
  tasks: 200,
  /** The files attached to one message, their size together, one picture's, and what a model is shown of a text. */
  attachments: 20,
  attachedBytes: 20 * MIB,
  pictureBytes: 3.75 * MIB,
  attachedTextChars: 60_000,
  taskChars: 2000,
  waitMaxSeconds: 900,
  defaultSteps: 100,
  /** How long a model's server may send nothing. A local one is silent while it loads and reads the prompt. */
  modelSilenceSeconds: 600,
  /** How long a model may give no words before the session says that it is waiting. */
  modelSlowSeconds: 20,
  /** How long an installed agent may print nothing, change no file and use no connection. */
  agentSilenceSeconds: 1200,
  agentGreetingSeconds: 60,
  loginFileBytes: MIB,
  modelStreamBytes: 64 * MIB,
  replyChars: MIB,
  callsPerReply: 250,
  /** One shell block from a model that has no tools. */
  plainBlockBytes: 8 * KIB,
  plainBlockCommands: 20,
  checkDefaultSeconds: 600,
  /** What is read of one check's test reports. Past either, the check counts as one test. */
  reportedTests: 200_000,
  testReportBytes: 128 * MIB,
  /** A larger source file gets no coverage. */
  coveredFileBytes: MIB,
  /** How often `finish` may be tried before a failed check stands. */
  finishAttempts: 3,
  /** A reviewing model's replies, its findings, the length of each, and how much of a diff is read for it. */
  reviewSteps: 30,
  reviewFindings: 50,
  reviewChars: 4000,
  reviewedDiffBytes: 8 * 1024 * 1024,
  /** Each list of tests in a report, and how many of them come with a message or source. */
  listedTests: 1000,
  detailedTests: 50,
  /** The most that `mutants` may ask for, and the time that they get together. */
  mutants: 1000,
  mutantDefaultSeconds: 300,
  /** The changed files whose text a proof reads, and the size of each. */
  comparedFiles: 5000,
  comparedFileBytes: 2 * MIB,
  /** Children of children, children at work for one parent, and all those of one task. Settings can change them. */
  childDepth: 2,
  childrenAtOnce: 4,
  childrenInAll: 12,
  /** At one task. */
  attempts: 16,
  /** How long an attempt may wait for its model once the others have finished, and one of them is good enough. */
  stalledAttemptSeconds: 15,
  exportedLogBytes: 256 * MIB,
  exportedBranchBytes: 8192 * MIB,
  /** How long a virtual machine may take to boot, and then to show its desktop. */
  bootSeconds: 300,
  /** Restarts in a row, each within a minute of the last, after which a virtual machine counts as broken. */
  quickRestarts: 5,
  typedChars: 4000,
  /** A session keeps this many of its latest screenshots. */
  pictures: 200,
  imageRequests: 20,
  roomMembers: 50,
  /** Those that can be used at one time. */
  roomInvitations: 100,
  invitationDefaultSeconds: 86_400,
  invitationMaxSeconds: 2_592_000,
  /** Wrong passwords at one room. After these, one more may be tried every `passwordGuessSeconds`. */
  passwordGuesses: 5,
  passwordGuessSeconds: 12,
  /** How long a cut link waits to go on. Calls in flight fail after that. */
  roomOutageSeconds: 600,
  /** Answers that a member has asked for and not read. Past it, the link is dropped. */
  roomBacklogBytes: 64 * MIB,
  driverMessagesPerSecond: 5000,
  viewerMessagesPerSecond: 100,
  /** Calls in flight, and open streams, for each member. */
  memberCalls: 64,
  chatChars: 20_000,
  /** Messages in a burst. After these, a member may send one a second. */
  chatBurst: 100,
  /** Questions to agents in a burst. After these, a member may ask one every 20 seconds. */
  questionBurst: 10,
  /** How much of a joined session's log is held in memory. */
  joinedLogBytes: 256 * MIB,
  relayFrameBytes: 128 * KIB,
  relayConnections: 10_000,
  relayConnectionsPerAddress: 256,
  /** Those who wait for the owner to answer. */
  relayWaitingPerRoom: 100,
  /** A pod's life, and its wait for a node and its images. Settings can change both. */
  podDeadlineSeconds: 86_400,
  podPendingSeconds: 300,
  /** How long a pod and its companion wait for each other, once their stream is cut. */
  podOutageSeconds: 600,
  batchTasks: 10_000,
  batchFileBytes: 16 * MIB,
  setupSteps: 20,
  /** For each setup command. */
  setupSeconds: 1800,
  serviceDefaultSeconds: 60,
  pushSeconds: 1800,
  /** How long a forge may stay silent. */
  forgeRequestSeconds: 120,
  /** How long a step of publishing waits out a rate limit or a forge that is catching up. */
  forgePatienceSeconds: 45,
  forgePages: 200,
  /** How often `follow` sends the agent to work, unless the user says otherwise. */
  followRounds: 10,
  /** GitHub takes 65,536, and people add their own words. */
  forgeBodyChars: 50_000,
  /** More artifacts than this go into a release as one zip only. */
  releaseFiles: 20,
  releaseFileBytes: 2048 * MIB,
  /** A project's files, dependencies aside, and the files of one checkpoint or one set of artifacts. */
  projectFiles: 1_000_000,
  pathBytes: 4096,
  pathDepth: 256,
  /** A larger file is held back from the branch. */
  committedFileBytes: 10 * MIB,
  /** A larger file stays out of checkpoints too. */
  snapshotFileBytes: 128 * MIB,
  /** Earlier versions of held-back large files are kept up to this, or to three times the present ones' size. */
  largeVersionsBytes: 96 * MIB,
  checkpointBytes: 2048 * MIB,
  /** A sandbox on another machine gets only the latest commit of a larger repository. */
  sentHistoryBytes: 256 * MIB,
  /** What a start downloads of the history that a partial clone lacks, and how long it waits for each request. */
  downloadedObjects: 50_000,
  historyDownloadSeconds: 30,
  /** The manifests and lockfiles that are read to find a project's packages, nearest the top first, and each one's size. */
  manifests: 2000,
  projectManifestBytes: 16 * MIB,
  artifactBytes: 8192 * MIB,
  /** How long a sandbox may be silent while it is asked for files. */
  guestSilenceSeconds: 120,
  /** A settings file, and its nesting. */
  settingsKb: 256,
  settingsDepth: 32,
  /** For each project. */
  rememberedHosts: 500,
  /** How much of a project's instructions the agent is given at one time. */
  instructionBytes: 32 * KIB,
  /** Under the size that can be read back. */
  manifestBytes: 250 * KIB,
  importedEventDepth: 32,
  /** Open through one session's proxy. */
  connections: 512,
  /** One WebSocket message from a host that has a secret. */
  scrubbedMessageBytes: 64 * MIB,
  /** Further unlisted hosts are refused without asking. */
  openHostQuestions: 10,
  forwardedPorts: 100,
  /** A web page, and its redirects. */
  pageBytes: 5 * MIB,
  pageRedirects: 10,
  /** A page past either of these is converted whole, without a search for its article. */
  pageElements: 20_000,
  pageDepth: 200,
  searchMatches: 200,
  /** Lines that a search shows on each side of a match. */
  searchContextLines: 50,
  /** Edits in one `edit_file`. */
  editsPerCall: 100,
  /** How long an MCP server may be silent during a call, unless its `timeoutSeconds` says otherwise. */
  mcpDefaultSeconds: 60,
  /** One message from one of the user's MCP servers. */
  mcpResultBytes: 8 * MIB,
  /** The tools of one MCP server. */
  mcpTools: 500,
  /** The MCP tools that a model is offered. With the built-in verbs, that is as many as some providers take. */
  mcpToolsOffered: 90,
  searchedFileBytes: 8 * MIB,
  editedFileMb: 32,
  replacements: 100_000,
  listedEntries: 1000,
  linksInPath: 40,
  /** What is kept of a background job's unread output. */
  laterOutputBytes: 256 * KIB,
  /** Nesting in a model's call. */
  argumentDepth: 32,
  /** For a model that only talks. */
  nudges: 2,
  repeatedFailures: 6,
  /** A session's file, opened in the editor. */
  openedFileMb: 50,
} as const;
