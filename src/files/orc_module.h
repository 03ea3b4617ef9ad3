// libbergy_orc.so, which libbergy_rows.so loads for the first ORC file, since liborc brings fifty libraries with it.
#pragma once

#include "files/row_files.h"

namespace bergy {

// What open_orc() and create_orc() call.
namespace orc_support {
std::shared_ptr<RowFile> open_file(std::shared_ptr<InputFile> file, bool exact);
std::unique_ptr<RowFileWriter> create_file(OutputFile& file, const std::vector<Field>& fields,
                                           const Properties& properties);
}  // namespace orc_support

struct OrcModule {
  decltype(&orc_support::open_file) open_file;
  decltype(&orc_support::create_file) create_file;
};

}  // namespace bergy
