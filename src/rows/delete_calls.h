// Reading and writing one file of position deletes, which needs libbergy_rows.so.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/module.h"
#include "bergy/storage.h"
#include "format/manifest/manifest.h"
#include "format/positions.h"

namespace bergy {

// The positions in a position delete file or a deletion vector, by the path of their data file.
using PositionsByFile = std::map<std::string, Positions, std::less<>>;
PositionsByFile read_position_deletes(Storage& storage, const ContentFile& file);

// Writes a file of the same format, and returns `file` as it must be to describe that, but for its path. A vector gets
// a Puffin file of its own.
ContentFile write_deletes_like(const TableMetadata& metadata, ContentFile file, const PositionsByFile& deletes,
                               std::unique_ptr<OutputFile> output);

struct DeleteCalls {
  decltype(&read_position_deletes) read;
  decltype(&write_deletes_like) write_like;
};
extern const DeleteCalls kDeleteCalls;

inline const DeleteCalls& delete_calls() { return rows_module().deletes; }

}  // namespace bergy
