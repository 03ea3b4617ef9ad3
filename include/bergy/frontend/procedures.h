// The procedures that Session::call runs, described for programs that offer them to people.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bergy/schema.h"

namespace bergy {

class Invocation;

// An Id is a snapshot's, or a ref. A Point is a snapshot id, a ref or a timestamp.
enum class ParamType { Text, Integer, Id, Point, Boolean, Timestamp, Duration, Ids, Texts, Map };

struct Param {
  std::string_view name;
  ParamType type;
  std::string_view help;
  bool required = false;
  bool is_idle = false;  // Spark has it, and here it changes nothing: only CALL takes it
  bool repeats = false;  // it holds queries, and the command joins several with semicolons
};

enum class Effect { Reads, Commits, MovesRef, DeletesFiles };

struct Procedure {
  std::string_view name;
  std::string_view summary;
  std::string_view example;  // the arguments of a CALL
  Effect effect;
  // In positional order. `dry_run` and `expected_snapshot_id` are added where the effect calls for them.
  std::vector<Param> params;
  std::vector<std::pair<std::string_view, Kind>> result;  // a list holds snapshot ids, but for `tables` and `views`
  std::vector<Row> (*run)(Invocation&);                   // for the library
  std::string_view short_name;                            // for the command line
  bool sweeps = false;  // given a namespace or no table, it runs for each table, and its rows start with `table`
};

const std::vector<Procedure>& procedures();
std::string_view to_string(ParamType type);
// The reference page, in Markdown.
std::string procedure_reference();

}  // namespace bergy
