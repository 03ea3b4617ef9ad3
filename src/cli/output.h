// Printing results to standard output.
#pragma once

#include <string>
#include <string_view>

#include "base/time_zone.h"
#include "bergy/session.h"

namespace bergy {

enum class OutputFormat { Table, Json, Csv };

struct OutputOptions {
  OutputFormat format = OutputFormat::Table;
  bool for_spreadsheet = false;  // CSV: keep text that looks like a formula as text
};

// Zoned timestamps are shown in `zone`.
void print_result(const Result& result, const OutputOptions& options, const TimeZone& zone);

// Throws Unavailable if the text cannot be written.
void print(std::string_view text);

}  // namespace bergy
