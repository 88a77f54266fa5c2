// The command runs in a job that Windows empties when its only handle, ours, is closed, however this process ends.
#include "../os.h"
#include "win32.h"

namespace pinprobe::os {
namespace {

HANDLE treeJob = nullptr;

DWORD countTreeProcesses() {
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION counts{};
  QueryInformationJobObject(treeJob, JobObjectBasicAccountingInformation, &counts, sizeof counts, nullptr);
  return counts.ActiveProcesses;
}

HANDLE shareStream(DWORD stream) {
  const HANDLE handle = GetStdHandle(stream);
  SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  return handle;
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
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  treeJob = CreateJobObjectW(nullptr, nullptr);
  SetInformationJobObject(treeJob, JobObjectExtendedLimitInformation, &limits, sizeof limits);

  STARTUPINFOW startup{};
  startup.cb = sizeof startup;
  startup.dwFlags = STARTF_USESTDHANDLES;
  startup.hStdInput = shareStream(STD_INPUT_HANDLE);
  startup.hStdOutput = shareStream(STD_OUTPUT_HANDLE);
  startup.hStdError = shareStream(STD_ERROR_HANDLE);
  std::wstring line = win32::widen(command.back());
  // It joins the job before it runs. On a console of its own, Ctrl-C reaches only the harness, which ends the case.
  const DWORD flags = CREATE_SUSPENDED | CREATE_NO_WINDOW;
  PROCESS_INFORMATION child{};
  if (!CreateProcessW(win32::widen(command.front()).c_str(), line.data(), nullptr, nullptr, TRUE, flags, nullptr,
                      nullptr, &startup, &child)) {
    return {TreeEnding::NotStarted, 0, describeStartError(GetLastError())};
  }
  const win32::Handle process(child.hProcess), thread(child.hThread);
  AssignProcessToJobObject(treeJob, process.get());
  ResumeThread(thread.get());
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
