#include "holdings.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <iterator>

namespace pinprobe::tracer {

void Holdings::apply(const Decoded& call, uint64_t made) {
  const Holding buffer{call.entry.api, call.entry.bytes, true};
  switch (call.effect) {
    case Effect::None: break;
    case Effect::Pin: buffers_.emplace(call.made ? made : call.handle, buffer); break;
    case Effect::Unpin: removeOldest(buffers_, call.handle); break;
    case Effect::FindPool:
      if (findPool(made)) break;
      [[fallthrough]];
    case Effect::CreatePool: pools_.emplace(made, Holding{call.entry.api, *call.poolCap, *call.onHost}); break;
    case Effect::DestroyPool: removeOldest(pools_, call.handle); break;
    case Effect::FromPool:
      if (requestOf(call).onHost.value_or(false)) buffers_.emplace(made, buffer);
      [[fallthrough]];
    case Effect::OnStream: pendingFrees_.emplace(call.stream, 0); break;
    case Effect::FreeAsync:
      removeOldest(buffers_, call.handle);
      ++pendingFrees_[call.stream];
      break;
    case Effect::Synchronize:
      if (call.stream == 0) pendingFrees_.clear();
      pendingFrees_.erase(call.stream);
      break;
  }
}

bool Holdings::hasPendingWork(uint64_t stream) const {
  return stream == 0 ? !pendingFrees_.empty() : pendingFrees_.count(stream) != 0;
}

bool Holdings::needsMeasuring(const Decoded& call) const {
  return call.effect == Effect::CreatePool && *call.poolCap == 0 && reservations_[*call.onHost] == os::kUnavailable;
}

evidence::Request Holdings::requestOf(const Decoded& call) const {
  if (call.effect != Effect::FromPool) return {call.onHost, nullptr, call.poolCap};
  const Holding* const pool = findPool(call.handle);
  if (!pool) return {};
  return {pool->onHost, reinterpret_cast<cu::Pool>(static_cast<uintptr_t>(call.handle)), pool->bytes};
}

evidence::Ledger Holdings::total(const evidence::Request& request) const {
  evidence::Ledger ledger;
  for (const auto& [address, buffer] : buffers_) ledger.addBuffer(buffer.bytes);
  for (const auto& [stream, frees] : pendingFrees_) ledger.pendingFrees += frees;
  uint64_t uncapped[2] = {};
  for (const auto& [handle, pool] : pools_) uncapped[pool.onHost] += pool.bytes == 0;
  ledger.pools = pools_.size();
  // A host pool and a device pool reserve different amounts, so the count and the amount are of one location: that of
  // the pool asked for, else the commoner.
  const bool onHost = request.poolCap == uint64_t{0} ? *request.onHost : uncapped[true] >= uncapped[false];
  const bool isMixed = uncapped[!onHost] > uncapped[onHost];
  ledger.uncappedPools = isMixed ? uncapped[false] + uncapped[true] : uncapped[onHost];
  if (!isMixed) ledger.uncappedPoolReservation = reservations_[onHost];
  return ledger;
}

void Holdings::noteGroups(journal::Journal& journal) const {
  struct Group {
    Holding like;
    uint64_t count;
  };
  constexpr size_t kMostGroups = 128, kMostNoted = 5;
  char key[8], text[128];
  size_t noted = 0;
  for (const Table* const table : {&pools_, &buffers_}) {
    const auto weigh = [&](const Group& group) { return group.count * (table == &pools_ ? 1 : group.like.bytes); };
    const auto isHeavier = [&](const Group& one, const Group& other) { return weigh(one) > weigh(other); };
    Group groups[kMostGroups];
    Group* end = groups;
    for (const auto& entry : *table) {
      const Holding& holding = entry.second;
      Group* const group = std::find_if(groups, end, [&](const Group& each) {
        return each.like.api == holding.api && each.like.bytes == holding.bytes && each.like.onHost == holding.onHost;
      });
      if (group != end) {
        ++group->count;
      } else if (end != groups + kMostGroups) {
        *end++ = {holding, 1};
      } else if (Group* const lightest = std::max_element(groups, end, isHeavier); isHeavier({holding, 1}, *lightest)) {
        *lightest = {holding, 1};
      }
    }
    std::sort(groups, end, isHeavier);
    for (const Group* group = groups; group != end && group != groups + kMostNoted; ++group) {
      std::snprintf(key, sizeof key, "%u", static_cast<unsigned>(noted++ % 100));
      std::snprintf(text, sizeof text, "%s %s %" PRIu64 " %" PRIu64, group->like.api->text,
                    group->like.onHost ? "host" : "device", group->count, group->like.bytes);
      journal.note("live", key, text);
    }
  }
}

void Holdings::removeOldest(Table& table, uint64_t key) {
  const auto found = table.lower_bound(key);
  if (found != table.end() && found->first == key) table.erase(found);
}

const Holdings::Holding* Holdings::findPool(uint64_t handle) const {
  const auto after = pools_.upper_bound(handle);
  return after != pools_.begin() && std::prev(after)->first == handle ? &std::prev(after)->second : nullptr;
}

}  // namespace pinprobe::tracer
