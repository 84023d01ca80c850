// The batch files that finish an installation, and that start the helper at each logon.

export const USER = 'agent';
/** The folder of Sandporch's files on each disc that it makes. */
export const DISC_DIR = 'sandporch';
export const INSTALLED_DIR = 'C:\\ProgramData\\Sandporch';
export const SPECIALIZE = 'specialize.cmd';
export const FIRST_LOGON = 'first-logon.cmd';
/** On the helper's disc. Installed images look for this name, so it cannot change. */
export const BOOT = 'boot.cmd';
const LOGON = 'logon.cmd';
const TASK = 'task.xml';

/** What the guest prints on its serial port. */
export const REPORTS = {
  specializing: 'sandporch: specializing',
  installed: 'sandporch: installed',
  failed: 'sandporch: failed to ',
};

const POLICIES = 'HKLM\\SOFTWARE\\Policies\\Microsoft';
const CURRENT = 'HKLM\\SOFTWARE\\Microsoft\\Windows\\CurrentVersion';
const CONTROL = 'HKLM\\SYSTEM\\CurrentControlSet\\Control';
const CONSOLE_HOST = '{B23D10C0-E52E-411E-9D5B-C09FDF709C7D}';

type Settings = Record<string, Record<string, number | string>>;

const MACHINE_SETTINGS: Settings = {
  // The first-run screens go on without a network.
  [`${CURRENT}\\OOBE`]: { BypassNRO: 1 },
  [`${POLICIES}\\Windows\\OOBE`]: { DisablePrivacyExperience: 1 },
  [`${CURRENT}\\Policies\\System`]: { EnableFirstLogonAnimation: 0, DisableLockWorkstation: 1 },
  [`${CURRENT}\\Policies\\Explorer`]: { NoDriveTypeAutoRun: 255 },
  // Nothing covers the desktop.
  [`${POLICIES}\\Windows\\Personalization`]: { NoLockScreen: 1 },
  [`${POLICIES}\\Windows NT\\Reliability`]: { ShutdownReasonOn: 0 },
  [`${POLICIES}\\Windows\\Windows Error Reporting`]: { Disabled: 1, DontShowUI: 1 },
  [`${POLICIES}\\Edge`]: { HideFirstRunExperience: 1 },
  'HKLM\\SOFTWARE\\Microsoft\\ServerManager': { DoNotOpenServerManagerAtLogon: 1 },
  // Nothing works on the disk in the background, or holds a file that a build has just written.
  [`${POLICIES}\\Windows\\WindowsUpdate\\AU`]: { NoAutoUpdate: 1 },
  [`${POLICIES}\\Windows\\CloudContent`]: { DisableWindowsConsumerFeatures: 1 },
  [`${POLICIES}\\Windows Defender\\Real-Time Protection`]: { DisableRealtimeMonitoring: 1 },
  [`${POLICIES}\\Windows Defender\\Exclusions\\Paths`]: { 'C:': '0' },
  'HKLM\\SOFTWARE\\Microsoft\\Windows NT\\CurrentVersion\\Schedule\\Maintenance': { MaintenanceDisabled: 1 },
  'HKLM\\SYSTEM\\CurrentControlSet\\Services\\WSearch': { Start: 4 },
  [`${CONTROL}\\BitLocker`]: { PreventDeviceEncryption: 1 },
  // Smart App Control would refuse the programs that an agent builds.
  [`${CONTROL}\\CI\\Policy`]: { VerifiedAndReputablePolicyState: 0 },
  [`${CONTROL}\\FileSystem`]: { LongPathsEnabled: 1 },
  [`${CONTROL}\\TimeZoneInformation`]: { RealTimeIsUniversal: 1 },
  // npm, and activating a Python environment, run scripts.
  'HKLM\\SOFTWARE\\Microsoft\\PowerShell\\1\\ShellIds\\Microsoft.PowerShell': { ExecutionPolicy: 'Bypass' },
};

const USER_SETTINGS: Settings = {
  // Windows Terminal would show the helper's window, which the old console hides.
  'HKCU\\Console\\%%%%Startup': { DelegationConsole: CONSOLE_HOST, DelegationTerminal: CONSOLE_HOST },
  'HKCU\\Control Panel\\Desktop': { ScreenSaveActive: '0' },
  'HKCU\\SOFTWARE\\Microsoft\\Windows\\CurrentVersion\\UserProfileEngagement': { ScoobeSystemSettingEnabled: 0 },
};

/** A task's defaults would give the helper a low priority, and end it after three days. */
const LOGON_TASK = `<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><Enabled>true</Enabled></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Author"><GroupId>S-1-5-32-544</GroupId><RunLevel>HighestAvailable</RunLevel></Principal>
  </Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>4</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>powershell.exe</Command>
      <Arguments>-NoProfile -WindowStyle Hidden -Command ${INSTALLED_DIR}\\${LOGON}</Arguments>
    </Exec>
  </Actions>
</Task>
`;

/** cmd.exe misreads labels in a file whose lines end otherwise. */
export function batchFile(...lines: string[]): string {
  return ['@echo off', ...lines, ''].join('\r\n');
}

export function report(text: string): string {
  return `>COM1 echo ${text}`;
}

/** Windows chooses the discs' letters. `variable` is `%d` on a command line, and `%%d` in a batch file. */
export function fromAnyDisc(name: string, variable: string): string {
  const path = `${variable}:\\${DISC_DIR}\\${name}`;
  return `for ${variable} in (${[...'DEFGHIJK'].join(' ')}) do if exist ${path} call ${path}`;
}

/** One that an edition refuses, as Home does some of Defender's, is done without. */
function applying(settings: Settings): string[] {
  return Object.entries(settings).flatMap(([key, values]) =>
    Object.entries(values).map(
      ([name, value]) =>
        `reg.exe add "${key}" /v "${name}" /t ${typeof value === 'number' ? 'REG_DWORD' : 'REG_SZ'} /d "${value}" /f`,
    ),
  );
}

function orFail(command: string, what: string): string[] {
  return [command, `if errorlevel 1 (${report(REPORTS.failed + what)}& exit /b 1)`];
}

/** The files of `DISC_DIR` on the disc that has the answer file. */
export const INSTALL_SCRIPTS: Record<string, string | Buffer> = {
  [SPECIALIZE]: batchFile(
    report(REPORTS.specializing),
    `mkdir ${INSTALLED_DIR}`,
    ...[FIRST_LOGON, LOGON, TASK].flatMap((name) => orFail(`copy /b /y %~dp0${name} ${INSTALLED_DIR}`, `copy ${name}`)),
    ...applying(MACHINE_SETTINGS),
    'exit /b 0',
  ),
  [FIRST_LOGON]: batchFile(
    ...applying(USER_SETTINGS),
    'net.exe accounts /maxpwage:unlimited',
    'powercfg.exe /hibernate off',
    ...['standby', 'monitor', 'disk'].map((part) => `powercfg.exe /change ${part}-timeout-ac 0`),
    // After a reset, Windows would wait at its repair screen.
    'bcdedit.exe /set {current} bootstatuspolicy ignoreallfailures',
    'bcdedit.exe /set {current} recoveryenabled no',
    ...orFail(`schtasks.exe /create /f /tn Sandporch /xml ${INSTALLED_DIR}\\${TASK}`, 'register the logon task'),
    report(REPORTS.installed),
    // The minute lets Windows finish the account's profile.
    'shutdown.exe /s /f /t 60',
  ),
  // All else is on the helper's disc, so that a new Sandporch needs no new installation.
  [LOGON]: batchFile(':look', fromAnyDisc(BOOT, '%%d'), 'ping.exe -n 2 127.0.0.1 >nul', 'goto look'),
  [TASK]: Buffer.from(`\uFEFF${LOGON_TASK}`, 'utf16le'),
};
