// A stand-in for a Windows disc and for the system that it installs, as one UEFI program. It does to the machine what
// Setup does: it wants a key, reads the disc, finds the answer file, writes the disk, restarts and reports.
// Built with -DSTUCK, it stays at a question instead.
#include <efi.h>
#include <efilib.h>

#define MEGABYTE (1 << 20)
/* Where the answer file is kept on the disk. */
#define ANSWERS_AT (8 * MEGABYTE)

static EFI_GUID vendor = {0x5a4d7072, 0x6368, 0x4000, {0x80, 0, 0, 0, 0, 0, 0, 1}};

static void restart(EFI_RESET_TYPE how) { RT->ResetSystem(how, EFI_SUCCESS, 0, NULL); }

static CHAR16 key_within(int tenths) {
  EFI_INPUT_KEY key;
  for (; tenths > 0; tenths--, BS->Stall(100000))
    if (ST->ConIn->ReadKeyStroke(ST->ConIn, &key) == EFI_SUCCESS) return key.UnicodeChar;
  return 0;
}

static void read_at(EFI_BLOCK_IO *drive, UINTN offset, UINTN size, void *into) {
  drive->ReadBlocks(drive, drive->Media->MediaId, offset / drive->Media->BlockSize, size, into);
}

static void write_at(EFI_BLOCK_IO *drive, UINTN offset, UINTN size, void *from) {
  drive->WriteBlocks(drive, drive->Media->MediaId, offset / drive->Media->BlockSize, size, from);
}

static EFI_STATUS install(EFI_BLOCK_IO *own) {
  ST->ConIn->Reset(ST->ConIn, FALSE);
  Print(L"Press any key to boot from CD or DVD.\n");
  if (!key_within(50)) return EFI_TIMEOUT;

  UINTN count;
  EFI_HANDLE *handles;
  EFI_BLOCK_IO *drive, *disk = NULL;
  char *bytes = AllocatePool(MEGABYTE), *answers = AllocateZeroPool(2 * MEGABYTE), *found = NULL;
  // The firmware has started only the drives that it may boot.
  LibLocateHandle(AllHandles, NULL, NULL, &count, &handles);
  for (UINTN index = 0; index < count; index++) BS->ConnectController(handles[index], NULL, NULL, TRUE);
  LibLocateHandle(ByProtocol, &BlockIoProtocol, NULL, &count, &handles);
  for (UINTN index = 0; index < count; index++) {
    BS->HandleProtocol(handles[index], &BlockIoProtocol, (void **)&drive);
    if (drive->Media->LogicalPartition) continue;
    UINTN size = (drive->Media->LastBlock + 1) * drive->Media->BlockSize;
    if (!drive->Media->ReadOnly && drive->Media->BlockSize == 512) disk = drive;
    else if (size < MEGABYTE) read_at(drive, 0, size, answers);
    else for (UINTN at = 0; at + MEGABYTE <= size; at += MEGABYTE) read_at(drive, at, MEGABYTE, bytes);
  }
  for (int at = 0; at < MEGABYTE && !found; at += 2048)
    if (CompareMem(answers + at, "<?xml", 5) == 0) found = answers + at;

  // By now Setup shows a Cancel button, which a key would press.
  BS->Stall(1000000);
  ST->ConIn->Reset(ST->ConIn, FALSE);
  if (key_within(15) || !found || !disk) restart(EfiResetShutdown);
#ifdef STUCK
  Print(L"Select the operating system you want to install\n");
  for (;;) key_within(10);
#endif
  write_at(disk, ANSWERS_AT, 65536, found);
  read_at(own, 0, MEGABYTE, bytes);
  write_at(disk, 0, MEGABYTE, bytes);
  disk->FlushBlocks(disk);
  restart(EfiResetCold);
  return EFI_SUCCESS;
}

EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *table) {
  InitializeLib(image, table);
  BS->SetWatchdogTimer(0, 0, 0, NULL);
  EFI_LOADED_IMAGE *loaded;
  EFI_BLOCK_IO *own;
  BS->HandleProtocol(image, &LoadedImageProtocol, (void **)&loaded);
  BS->HandleProtocol(loaded->DeviceHandle, &BlockIoProtocol, (void **)&own);
  if (own->Media->RemovableMedia) return install(own);

  // As Windows does its boot entry, it keeps this in the firmware's variables.
  UINT8 is_installed = 1;
  UINTN size = 1;
  if (RT->GetVariable(L"Installed", &vendor, NULL, &size, &is_installed) != EFI_SUCCESS) {
    UINT32 lasting = EFI_VARIABLE_NON_VOLATILE | EFI_VARIABLE_BOOTSERVICE_ACCESS;
    RT->SetVariable(L"Installed", &vendor, lasting, 1, &is_installed);
    Print(L"sandporch: installed\n");
    restart(EfiResetShutdown);
  }
  Print(L"sandporch: desktop ready\n");
  for (;;) {
    UINTN index;
    BS->WaitForEvent(1, &ST->ConIn->WaitForKey, &index);
    CHAR16 key = key_within(1);
    if (key == L'r') restart(EfiResetCold);
    if (key == L's') restart(EfiResetShutdown);
    Print(L"%c", key);
  }
}
