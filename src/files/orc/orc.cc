#include "files/orc/orc.h"

#include "files/orc_module.h"

namespace bergy::orc_support {

void check_time_zone_failure(const std::string& message) {
  if (!message.starts_with("Time zone file")) return;
  throw Error(Unsupported, "ORC timestamps need the time zone database: " + message.substr(0, message.find(" Please")),
              "install tzdata, or set TZDIR to the folder that holds it");
}

}  // namespace bergy::orc_support

extern "C" const void* bergy_module() {
  static const bergy::OrcModule module = {bergy::orc_support::open_file, bergy::orc_support::create_file};
  return &module;
}
