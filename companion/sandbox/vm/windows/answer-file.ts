// Autounattend.xml, which answers every question of Windows Setup.
import { fromAnyDisc, FIRST_LOGON, INSTALLED_DIR, SPECIALIZE, USER } from './scripts';
import type { Edition } from './wim';

/** No secret: the machine has no network, and logs on by itself. Server refuses a simpler one. */
const PASSWORD = { Value: 'Sandporch-1', PlainText: true };
/** The desktop verbs type as on a US keyboard, whatever the language of Windows. */
const US_KEYBOARD = '0409:00000409';
/** The machine has no TPM and no Secure Boot. */
const SKIPPED_CHECKS = ['TPM', 'SecureBoot', 'RAM', 'CPU'];

type Element = Record<string, unknown>;

export interface Answers {
  edition: Edition;
  setupKey?: string;
  /** Whether the key is the user's own, which Windows then keeps. */
  keepsKey: boolean;
}

const added = (element: Element): Element => ({ '@wcm:action': 'add', ...element });
const inOrder = (elements: Element[]): Element[] => elements.map((one, at) => added({ Order: at + 1, ...one }));
const commands = (lines: string[]): Element => ({ RunSynchronousCommand: inOrder(lines.map((Path) => ({ Path }))) });

export async function answerFile(answers: Answers): Promise<string> {
  const passes = {
    windowsPE: windowsPe(answers),
    // Without UAC, nothing asks for consent on a desktop that programs cannot reach.
    offlineServicing: { 'LUA-Settings': { EnableLUA: false } },
    specialize: specialize(answers),
    oobeSystem: oobeSystem(answers),
  };
  const settings = Object.entries(passes).map(([pass, components]) => ({
    '@pass': pass,
    component: Object.entries(components).map(([name, content]) => ({
      ...{ '@name': `Microsoft-Windows-${name}`, '@processorArchitecture': 'amd64' },
      ...{ '@publicKeyToken': '31bf3856ad364e35', '@language': 'neutral', '@versionScope': 'nonSxS' },
      ...content,
    })),
  }));
  const { XMLBuilder } = await import('fast-xml-parser');
  return new XMLBuilder({ ignoreAttributes: false, attributeNamePrefix: '@', format: true }).build({
    '?xml': { '@version': '1.0', '@encoding': 'utf-8' },
    unattend: {
      '@xmlns': 'urn:schemas-microsoft-com:unattend',
      '@xmlns:wcm': 'http://schemas.microsoft.com/WMIConfig/2002/State',
      settings,
    },
  });
}

/** Setup stops to ask if the language is one that the disc lacks. */
function locales({ language }: Edition): Element {
  return { InputLocale: US_KEYBOARD, SystemLocale: language, UILanguage: language, UserLocale: language };
}

function windowsPe({ edition, setupKey }: Answers): Record<string, Element> {
  const partitions = [
    { Type: 'EFI', Size: 300 },
    { Type: 'MSR', Size: 16 },
    { Type: 'Primary', Extend: true },
  ];
  const formats = [
    { PartitionID: 1, Label: 'System', Format: 'FAT32' },
    { PartitionID: 3, Label: 'Windows', Letter: 'C', Format: 'NTFS' },
  ];
  return {
    'International-Core-WinPE': { SetupUILanguage: { UILanguage: edition.language }, ...locales(edition) },
    Setup: {
      DiskConfiguration: {
        Disk: added({
          DiskID: 0,
          WillWipeDisk: true,
          CreatePartitions: { CreatePartition: inOrder(partitions) },
          ModifyPartitions: { ModifyPartition: inOrder(formats) },
        }),
      },
      ImageInstall: {
        OSImage: {
          InstallFrom: { MetaData: added({ Key: '/IMAGE/INDEX', Value: edition.index }) },
          InstallTo: { DiskID: 0, PartitionID: 3 },
        },
      },
      DynamicUpdate: { Enable: false },
      UserData: { AcceptEula: true, ProductKey: { Key: setupKey, WillShowUI: 'OnError' } },
      RunSynchronous: commands(
        SKIPPED_CHECKS.map(
          (check) => `reg.exe add HKLM\\SYSTEM\\Setup\\LabConfig /v Bypass${check}Check /t REG_DWORD /d 1 /f`,
        ),
      ),
    },
  };
}

function specialize({ setupKey, keepsKey }: Answers): Record<string, Element> {
  return {
    'Shell-Setup': { ComputerName: 'SANDPORCH', ProductKey: keepsKey ? setupKey : undefined, TimeZone: 'UTC' },
    'Security-SPP-UX': { SkipAutoActivation: true },
    Deployment: { RunSynchronous: commands([`cmd.exe /d /c "${fromAnyDisc(SPECIALIZE, '%d')}"`]) },
  };
}

function oobeSystem({ edition }: Answers): Record<string, Element> {
  const hidden = ['EULAPage', 'LocalAccountScreen', 'OEMRegistrationScreen', 'OnlineAccountScreens'];
  return {
    'International-Core': locales(edition),
    'Shell-Setup': {
      UserAccounts: {
        AdministratorPassword: PASSWORD,
        // Setup takes the group's English name in every language.
        LocalAccounts: { LocalAccount: added({ Name: USER, Group: 'Administrators', Password: PASSWORD }) },
      },
      // The helper runs in this logon, so the programs that it starts are on the screen.
      AutoLogon: { Username: USER, Enabled: true, LogonCount: 999_999, Password: PASSWORD },
      OOBE: {
        ...Object.fromEntries(hidden.map((page) => [`Hide${page}`, true])),
        HideWirelessSetupInOOBE: true,
        ProtectYourPC: 3,
      },
      FirstLogonCommands: {
        SynchronousCommand: inOrder([{ CommandLine: `cmd.exe /d /c ${INSTALLED_DIR}\\${FIRST_LOGON}` }]),
      },
    },
  };
}
