#include "account.h"

#include <algorithm>
#include <utility>

#include "../os/hot.h"
#include "../stack/stack.h"
#include "../stack/system.h"

namespace pinprobe::tracer {

using Guard = std::lock_guard<std::mutex>;

static std::vector<HeldBlock> listAllInUse(const Holdings& holdings) {
  std::vector<HeldBlock> blocks = holdings.listInUse(ledger::Memory::Pinned);
  for (const HeldBlock& block : holdings.listInUse(ledger::Memory::Gpu)) blocks.push_back(block);
  return blocks;
}

std::string chooseOwnFileName(const std::vector<std::string>& taken, const char* stem) {
  const std::string first = std::string(stem) + "-" + std::to_string(os::processId());
  std::string name = first + ".bin";
  for (int copy = 2; std::count(taken.begin(), taken.end(), name); ++copy) {
    name = first + "-" + std::to_string(copy) + ".bin";
  }
  return name;
}

size_t countFiles(const std::vector<std::string>& names, const char* stem) {
  const auto isOfKind = [&](const std::string& name) {
    return name.rfind(stem, 0) == 0 && name.rfind(".bin") + 4 == name.size();
  };
  return static_cast<size_t>(std::count_if(names.begin(), names.end(), isOfKind));
}

bool Account::open(const std::string& folder, const std::string& processName) {
  const std::vector<std::string> taken = os::listFolder(folder);
  const std::string name = chooseOwnFileName(taken, "ledger");
  // A suite may start thousands of processes, so the later ones thin their records sooner.
  const size_t thinAtBytes = countFiles(taken, "ledger") < 16 ? 1 << 20 : 64 << 10;
  if (!ledger_.file.open(folder + "/" + name, processName, thinAtBytes)) return false;
  neighbours_.join(folder, name);
  return true;
}

uint32_t Account::identifyCaller(const Decoded& call, ledger::Memory memory, const Owner& owner) {
  const uint32_t stack = findStack(stack::fingerprintWithLibrary(), stack::captureWithLibrary);
  const Guard guard(lock_);
  return enterHolder(stack, owner, {call.entry.api->text, findRequestingCache(), memory});
}

uint32_t Account::identifyAllocator(const Decoded& call, ledger::Memory memory, cu::Device device) {
  const Source source{call.entry.api->text, nullptr, memory, device};
  return recallHolder(stack::fingerprintWithLibrary(), stack::captureWithLibrary, source);
}

uint32_t Account::findIdleHolder(const char* cache) {
  const Guard guard(lock_);
  return enterIdleHolder(cache);
}

PINPROBE_HOT void Account::takeBlock(const char* cache, Extent block, uint64_t askedBytes) {
  const uint32_t holder = recallHolder(stack::fingerprint(), stack::capture, {nullptr, cache, ledger::Memory::Pinned});
  header().steps.fetch_add(1, std::memory_order_relaxed);
  const Guard guard(lock_);
  const CacheBlocks::Block taken{block.address, block.bytes, askedBytes, holder};
  if (std::optional<Handover> handover = holdings_.takeBlockAgain(taken)) {
    ledger_.recordChanges(ledger::Type::Change, *handover);
  } else {
    ledger_.recordChanges(ledger::Type::Change, holdings_.takeBlock(taken, enterIdleHolder(cache)));
  }
}

PINPROBE_HOT void Account::returnBlock(uint64_t address) {
  const Guard guard(lock_);
  if (std::optional<Handover> handover = holdings_.returnBlock(address)) {
    ledger_.recordChanges(ledger::Type::Change, *handover);
  } else {
    // A block that is not known may have gone with its context.
    ledger_.recordChanges(ledger::Type::GivenUp, unfreed_.giveUp(address));
  }
}

void Account::giveToCache(const char* cache, uint64_t address) {
  const Guard guard(lock_);
  ledger_.recordChanges(ledger::Type::Change, holdings_.giveToCache(address, enterIdleHolder(cache)));
}

uint32_t Account::findOwnerOnGpu(const Owner& owner, const char* cache, cu::Device device) {
  const Guard guard(lock_);
  return enterHolder(0, owner, {nullptr, cache, ledger::Memory::Gpu, device});
}

void Account::giveToGpuCache(const char* cache, cu::Device device, uint64_t address) {
  const uint32_t idleHolder = findOwnerOnGpu({ledger::OwnerKind::Cache, ""}, cache, device);
  const Guard guard(lock_);
  ledger_.recordChanges(ledger::Type::Change, holdings_.giveToGpuCache(address, idleHolder));
}

std::vector<HeldBlock> Account::listInUse(ledger::Memory memory) {
  const Guard guard(lock_);
  return holdings_.listInUse(memory);
}

uint64_t Account::recordFailure(ledger::Type type, const ledger::FailedCall& failure) {
  std::unique_lock<std::mutex> guard(lock_);
  const uint64_t timeNs = ledger_.recordFailure(type, failure);
  guard.unlock();
  neighbours_.look(timeNs);
  return timeNs;
}

void Account::recordSessionEnd() {
  const Guard guard(lock_);
  ledger_.recordSessionEnd();
}

void Account::recordMainEnd() {
  const Guard guard(lock_);
  ledger_.recordMainEnd();
}

void Account::recordObservation(ledger::Type type, std::string_view json) {
  const Guard guard(lock_);
  ledger_.recordObservation(type, json);
}

void Account::note(std::string_view key, std::string_view value) {
  const Guard guard(lock_);
  ledger_.note(key, value);
}

void Account::noteCache(const char* cache, std::string_view problem) {
  const Guard guard(lock_);
  isCacheWatched_[cache] = problem.empty();
  ledger_.note(std::string("cache.") + cache, problem);
}

bool Account::watchesCache(const std::string& cache) {
  const Guard guard(lock_);
  return isCacheWatched_[cache];
}

bool Account::hasOwnerAbove(uint64_t bytes) {
  const Guard guard(lock_);
  std::unordered_map<uint32_t, uint64_t> byOwner;
  for (const HeldBlock& block : holdings_.listInUse(ledger::Memory::Pinned)) {
    if ((byOwner[ledger_.ownerOf(block.holder)] += block.bytes) > bytes) return true;
  }
  return false;
}

void Account::endContext(cu::Context context, uint64_t sequence, const Owner& running) {
  const Guard guard(lock_);
  const std::vector<HeldBlock> before = listAllInUse(holdings_);
  ledger_.recordChanges(ledger::Type::ContextEnd, holdings_.endContext(context, sequence));
  if (before.empty()) return;
  std::set<uint64_t> remaining;
  for (const HeldBlock& block : listAllInUse(holdings_)) remaining.insert(block.address);
  const uint32_t owner = ledger_.text(running.name);
  for (const HeldBlock& block : before) {
    if (remaining.count(block.address)) continue;
    unfreed_.add(block);
    if (owner != 0 && ledger_.ownerOf(block.holder) == owner) {
      ledger_.recordChanges(ledger::Type::GivenUp, unfreed_.giveUp(block.address));
    }
  }
}

void Account::giveUp(uint64_t address, bool hasShutDown) {
  const Guard guard(lock_);
  if (hasShutDown && !std::exchange(hasShutDown_, true)) {
    for (const HeldBlock& block : listAllInUse(holdings_)) unfreed_.add(block);
  }
  ledger_.recordChanges(ledger::Type::GivenUp, unfreed_.giveUp(address));
}

// By a loop's next step, the processor's caches have lost these tables, so each further lookup costs a microsecond.
PINPROBE_HOT uint32_t Account::recallHolder(uint64_t fingerprint, Capture capture, const Source& source) {
  uint64_t key = stack::mixHash(fingerprint, countOwnerChanges());
  key = stack::mixHash(key, reinterpret_cast<uintptr_t>(source.api ? source.api : source.cache));
  key = stack::mixHash(key, uint64_t{static_cast<uint32_t>(source.device)} << 8 | static_cast<uint8_t>(source.memory));
  RecentHolder& recent = recentHolders_[key % std::size(recentHolders_)];
  if (const Guard guard(lock_); recent.key == key && recent.holder != 0) return recent.holder;

  const uint32_t stack = findStack(fingerprint, capture);
  const Owner owner = findOwner();
  const Guard guard(lock_);
  const uint32_t holder = enterHolder(stack, owner, source);
  if (fingerprint != 0 && stack != 0) recent = {key, holder};
  return holder;
}

uint32_t Account::findStack(uint64_t fingerprint, Capture capture) {
  std::unique_lock<std::mutex> guard(lock_);
  const auto known = stackByFingerprint_.find(fingerprint);
  if (known != stackByFingerprint_.end() && known->second != 0) return known->second;
  guard.unlock();
  std::string frames;
  capture(frames);
  guard.lock();
  const uint32_t stack = ledger_.stack(frames);
  // Code that is compiled again and again has new fingerprints without end.
  if (stackByFingerprint_.size() > 1 << 16) stackByFingerprint_.clear();
  if (fingerprint != 0) stackByFingerprint_[fingerprint] = stack;
  return stack;
}

uint32_t Account::enterHolder(uint32_t stack, const Owner& owner, const Source& source) {
  ledger::Holder holder{};
  holder.stack = stack;
  holder.owner = ledger_.text(owner.name);
  holder.ownerKind = owner.kind;
  holder.phase = owner.phase;
  if (source.api) holder.api = ledger_.text(source.api);
  if (source.cache) holder.cache = ledger_.text(source.cache);
  holder.memory = source.memory;
  holder.device = static_cast<uint8_t>(source.device);
  return ledger_.holder(holder);
}

uint32_t Account::enterIdleHolder(const char* cache) {
  return enterHolder(0, {ledger::OwnerKind::Cache, ""}, {nullptr, cache, ledger::Memory::Pinned});
}

}  // namespace pinprobe::tracer
