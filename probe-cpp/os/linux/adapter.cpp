// Linux has no adapter budget and one driver model.
#include "../os.h"

namespace pinprobe::os {

void collectAdapterCounters(const Luid&, FigureSink&) {}

const char* driverModel(const Luid*, bool) { return nullptr; }

}  // namespace pinprobe::os
