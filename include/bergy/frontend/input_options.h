// The names and the help of the options for reading files, which `load`, `ingest` and COPY INTO share.
#pragma once

#include <array>
#include <string_view>
#include <variant>

#include "bergy/load.h"

namespace bergy {

struct InputOption {
  using Flag = bool InputOptions::*;
  using Count = std::optional<int> InputOptions::*;
  using Text = std::optional<std::string> InputOptions::*;
  using Texts = std::vector<std::string> InputOptions::*;

  std::string_view name;
  std::variant<Flag, Count, Text, Texts> member;
  std::string_view help;
};

inline constexpr auto kInputOptions = std::to_array<InputOption>({
    {"ignore_folder", &InputOptions::ignored_folders, "Folders named KEY=... are no column; may be repeated"},
    {"input_format", &InputOptions::format, "csv, tsv, json, jsonl or parquet; found out if not given"},
    {"encoding", &InputOptions::encoding, "Such as cp932, cp949 or windows-1252"},
    {"delimiter", &InputOptions::delimiter, "Between the cells of a CSV"},
    {"decimal", &InputOptions::decimal, "The decimal mark, . or ,"},
    {"date_order", &InputOptions::date_order, "dmy, mdy or ymd, for dates such as 03/04/2026"},
    {"skip_rows", &InputOptions::skip_rows, "Lines above the header"},
    {"skip_footer", &InputOptions::skip_footer, "Lines below the data; 0 confirms that the last row is data"},
    {"no_header", &InputOptions::no_header, "The cells are the table's columns in order, or _c0, _c1, ..."},
    {"quote", &InputOptions::quote, "The character around a cell, or none; \" if not given"},
    {"escape", &InputOptions::escape, "The character before a quote within a cell, such as Spark's \\"},
    {"null", &InputOptions::null_values, "A spelling of null, such as NA; may be repeated"},
});

}  // namespace bergy
