// Prometheus's text format, and the tables' figures in it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "bergy/status.h"

namespace bergy::server {

inline double seconds(Millis duration) { return static_cast<double>(duration) / 1000; }
std::string metric_heading(std::string_view name, std::string_view type, std::string_view help);

// A figure that a table lacks has no line.
std::string table_metrics(std::span<const TableStatus> tables);

}  // namespace bergy::server
