// Finding the delimiter and the header of a delimited file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "load/input.h"

namespace bergy::load {

struct CsvLayout {
  char delimiter = ',';
  int64_t header_line = 1;
  std::vector<std::string> names;  // stripped; some may be empty
  bool padded = false;             // a space follows each delimiter, and is no part of the cell
};

// `likely` is the delimiter that the file's name suggests. Throws InvalidInput where it would have to guess.
CsvLayout find_layout(const Source& source, const Settings& settings, std::optional<char> likely);

}  // namespace bergy::load
