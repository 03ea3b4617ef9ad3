#include "files/orc_module.h"

#include <dlfcn.h>
#include <zstd.h>

#include <cstdlib>
#include <filesystem>

#include "base/module.h"

namespace bergy {
namespace {

const OrcModule& orc_module() {
  static const auto* module = static_cast<const OrcModule*>(load_module("libbergy_orc.so"));
  return *module;
}

bool has_time_zones(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / "GMT", ignored);
}

// liborc reads even UTC from the time zone database, which slim containers lack, and only the environment can tell it
// of another. One is installed beside the libraries, of which zstd is loaded already. This runs at start-up, and not
// with liborc, since setenv is not safe among threads.
[[gnu::constructor]] void find_time_zones() {
  using Path = std::filesystem::path;
  if (std::getenv("TZDIR") != nullptr) return;
  const Path system = "/usr/share/zoneinfo";
  const char* conda = std::getenv("CONDA_PREFIX");
  if (has_time_zones(conda != nullptr ? Path(conda) / "share/zoneinfo" : system)) return;
  Dl_info library{};
  if (dladdr(ZSTD_versionString(), &library) == 0) return;
  for (const Path& folder : {system, Path(library.dli_fname).parent_path() / "../share/zoneinfo"}) {
    if (has_time_zones(folder)) setenv("TZDIR", folder.c_str(), 0);
  }
}

}  // namespace

std::shared_ptr<RowFile> open_orc(std::shared_ptr<InputFile> file, bool exact) {
  return orc_module().open_file(std::move(file), exact);
}

std::unique_ptr<RowFileWriter> create_orc(OutputFile& file, const std::vector<Field>& fields,
                                          const Properties& properties) {
  return orc_module().create_file(file, fields, properties);
}

}  // namespace bergy
