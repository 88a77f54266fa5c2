// The command runs in a job that Windows empties when its only handle, ours, is closed, however this process ends.
#include "../os.h"
#include "child.h"

namespace pinprobe::os {
namespace {

HANDLE treeJob = nullptr;

DWORD countTreeProcesses() {
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION counts{};
  QueryInformationJobObject(treeJob, JobObjectBasicAccountingInformation, &counts, sizeof counts, nullptr);
  return counts.ActiveProcesses;
}

std::string describeStartError(DWORD code) {
  if (code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND) return "no such file or folder";
  if (code == ERROR_ACCESS_DENIED) return "permission denied";
  if (code == ERROR_BAD_EXE_FORMAT || code == ERROR_EXE_MACHINE_TYPE_MISMATCH) return "it is not a Windows program";
  return "Windows error " + std::to_string(code);
}

BOOL WINAPI ignoreEvent(DWORD) { return TRUE; }

// Ctrl-Break is the nearest thing to SIGTERM, and only a process on the same console can send it. Returns once all the
// others have left that console.
void askConsoleToEnd(DWORD processId) {
  FreeConsole();
  if (!AttachConsole(processId)) return;
  // Attaching has reset this process's handlers.
  SetConsoleCtrlHandler(ignoreEvent, TRUE);
  // Wine has only Ctrl-C.
  if (!GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, 0) && !GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0)) return;
  for (DWORD ids[2]; GetConsoleProcessList(ids, 2) > 1;) Sleep(10);
}

}  // namespace

TreeEnding runTree(const std::vector<std::string>& command, uint32_t parentId, const std::string& stopFile) {
  endWithParent(parentId);
  treeJob = win32::createKillingJob();
  // This process was started deaf to Ctrl-C, and the command and its children would inherit that.
  SetConsoleCtrlHandler(nullptr, FALSE);
  DWORD error = 0;
  // On a console of its own, Ctrl-C reaches only the harness, which ends the case.
  const win32::Handle process(
      win32::startInJob(treeJob, win32::widen(command.front()), win32::widen(command.back()), CREATE_NO_WINDOW, error));
  if (!process) return {TreeEnding::NotStarted, 0, describeStartError(error)};
  const std::wstring stop = win32::widen(stopFile);
  while (WaitForSingleObject(process.get(), 50) == WAIT_TIMEOUT) {
    if (GetFileAttributesW(stop.c_str()) == INVALID_FILE_ATTRIBUTES) continue;
    askConsoleToEnd(GetProcessId(process.get()));
    return {TreeEnding::Stopped, 0, {}};
  }
  DWORD code = 0;
  GetExitCodeProcess(process.get(), &code);
  return {TreeEnding::Exited, static_cast<uint32_t>(code), {}};
}

bool endTree(uint32_t graceMs) {
  // The command's console host is in the job too, and leaves a moment after its last client.
  for (uint32_t waitedMs = 0; waitedMs < graceMs && countTreeProcesses() > 0; waitedMs += 10) Sleep(10);
  const bool hadAny = countTreeProcesses() > 0;
  TerminateJobObject(treeJob, 1);
  for (int waitedMs = 0; waitedMs < 15000 && countTreeProcesses() > 0; waitedMs += 10) Sleep(10);
  return hadAny;
}

}  // namespace pinprobe::os
