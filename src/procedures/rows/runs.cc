#include "procedures/rows/runs.h"

#include "procedures/procedure_calls.h"

namespace bergy {
namespace {

std::vector<Row> run_by_name(std::string_view procedure, Invocation& call) {
  static const std::map<std::string_view, RunProcedure*> runs = {
      {"diff", run_diff},
      {"diff_branch", run_diff_branch},
      {"create_changelog_view", run_changelog_view},
      {"revert_snapshot", run_revert},
      {"merge_branch", run_merge},
      {"rewrite_data_files", run_compact},
      {"rewrite_position_delete_files", run_rewrite_deletes},
      {"convert_equality_deletes", run_convert_deletes},
      {"compute_table_stats", run_table_stats},
      {"compute_partition_stats", run_partition_stats},
      {"erase", run_erase},
      {"blame", run_blame},
      {"row_history", run_row_history},
      {"maintain", run_maintain},
      {"add_files", run_add_files},
      {"snapshot", run_snapshot},
      {"migrate", run_migrate},
      {"ingest", run_ingest},
  };
  return runs.at(procedure)(call);
}

}  // namespace

const ProcedureCalls kProcedureCalls = {run_by_name, read_whole_file, check_required_columns};

}  // namespace bergy
