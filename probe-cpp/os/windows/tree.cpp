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

}  // namespace

TreeEnding runTree(const std::vector<std::string>& command, uint32_t parentId) {
  endWithParent(parentId);
  treeJob = win32::createKillingJob();
  DWORD error = 0;
  // On a console of its own, Ctrl-C reaches only the harness, which ends the case.
  const win32::Handle process(
      win32::startInJob(treeJob, win32::widen(command.front()), win32::widen(command.back()), CREATE_NO_WINDOW, error));
  if (!process) return {TreeEnding::NotStarted, 0, describeStartError(error)};
  WaitForSingleObject(process.get(), INFINITE);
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
