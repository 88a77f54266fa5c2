// Prints the nanoseconds that journaling adds to one call: journal FILE
#include "../probe-cpp/journal/journal.h"

#include <chrono>
#include <cstdio>

int main(int argc, char** argv) {
  using namespace pinprobe;
  constexpr int kCalls = 2000000;
  journal::Journal log;
  std::string error;
  if (argc < 2 || !log.open(argv[1], {128, 0, 0}, os::Open::New, error)) return 2;
  const journal::ApiName api = journal::apiName("cuMemAllocFromPoolAsync");

  const auto started = std::chrono::steady_clock::now();
  for (int call = 0; call < kCalls; ++call) {
    journal::Entry entry{&api, call};
    entry.argumentCount = 3;
    entry.arguments[0] = entry.bytes = static_cast<uint64_t>(call);
    log.end(log.begin(entry), 0, entry.bytes);
  }
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - started;
  std::printf("%.1f\n", elapsed.count() / kCalls);
  return 0;
}
