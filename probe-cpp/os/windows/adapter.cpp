#include <cstring>

#include "../os.h"
#include "win32.h"

// dxgi1_4.h needs windows.h first.
#include <dxgi1_4.h>

namespace pinprobe::os {
namespace {

// Spelled out, so that neither dxguid.lib nor a compiler's __uuidof is needed.
constexpr GUID kFactory4 = {0x1bc6ea02, 0xef36, 0x464f, {0xbf, 0x0c, 0x21, 0xca, 0x39, 0xe5, 0x16, 0x8a}};
constexpr GUID kAdapter3 = {0x645967a4, 0x1392, 0x4310, {0xa7, 0x98, 0x80, 0x53, 0xce, 0x3e, 0x93, 0xfd}};

// From d3dkmthk.h, which mingw lacks: D3DKMT_OPENADAPTERFROMLUID, D3DKMT_QUERYADAPTERINFO and D3DKMT_ADAPTERTYPE.
struct OpenAdapter {
  LUID luid;
  UINT adapter;
};
struct QueryAdapter {
  UINT adapter;
  int type;
  void* data;
  UINT dataSize;
};
constexpr int kQueryAdapterType = 15;
constexpr UINT kRenderSupported = 1u << 0;
constexpr UINT kComputeOnly = 1u << 11;

LUID nativeLuid(const Luid& luid) {
  LUID native;
  static_assert(sizeof native == sizeof luid.bytes);
  std::memcpy(&native, luid.bytes, sizeof native);
  return native;
}

bool readNonLocalSegment(const Luid& luid, DXGI_QUERY_VIDEO_MEMORY_INFO& segment) {
  const HMODULE dxgi = win32::loadSystemLibrary(L"dxgi.dll");
  const auto createFactory = win32::findFunction<HRESULT WINAPI(const GUID&, void**)>(dxgi, "CreateDXGIFactory1");
  IDXGIFactory4* factory = nullptr;
  if (!createFactory || FAILED(createFactory(kFactory4, reinterpret_cast<void**>(&factory)))) return false;
  IDXGIAdapter3* adapter = nullptr;
  bool known = false;
  if (SUCCEEDED(factory->EnumAdapterByLuid(nativeLuid(luid), kAdapter3, reinterpret_cast<void**>(&adapter)))) {
    known = SUCCEEDED(adapter->QueryVideoMemoryInfo(0, DXGI_MEMORY_SEGMENT_GROUP_NON_LOCAL, &segment));
    adapter->Release();
  }
  factory->Release();
  return known;
}

// 0 when the graphics kernel does not know the adapter, as under TCC.
UINT readAdapterType(const Luid& luid) {
  const HMODULE gdi = win32::loadSystemLibrary(L"gdi32.dll");
  const auto open = win32::findFunction<LONG WINAPI(OpenAdapter*)>(gdi, "D3DKMTOpenAdapterFromLuid");
  const auto query = win32::findFunction<LONG WINAPI(QueryAdapter*)>(gdi, "D3DKMTQueryAdapterInfo");
  const auto close = win32::findFunction<LONG WINAPI(UINT*)>(gdi, "D3DKMTCloseAdapter");
  OpenAdapter opened{nativeLuid(luid), 0};
  if (!open || !query || !close || open(&opened) < 0) return 0;
  UINT type = 0;
  QueryAdapter request{opened.adapter, kQueryAdapterType, &type, sizeof type};
  const bool known = query(&request) >= 0;
  close(&opened.adapter);
  return known ? type : 0;
}

}  // namespace

void collectAdapterCounters(const Luid& luid, FigureSink& sink) {
  DXGI_QUERY_VIDEO_MEMORY_INFO segment{};
  // An adapter with unified memory has no such segment, and answers with a budget of 0.
  const bool known = readNonLocalSegment(luid, segment) && segment.Budget > 0;
  sink.figure("sharedGpuBudget", known ? segment.Budget : kUnavailable);
  sink.figure("sharedGpuUsed", known ? segment.CurrentUsage : kUnavailable);
}

const char* driverModel(const Luid* luid, bool tcc) {
  const UINT type = luid ? readAdapterType(*luid) : 0;
  if (type & kComputeOnly) return "MCDM";
  if (tcc) return "TCC";
  return type & kRenderSupported ? "WDDM" : nullptr;
}

}  // namespace pinprobe::os
