// The functions of the procedures that read or write rows.
#pragma once

#include "cluster/rewrite.h"
#include "history/blame.h"
#include "procedures/procedure.h"

namespace bergy {

using RunProcedure = std::vector<Row>(Invocation& call);

RunProcedure run_diff, run_diff_branch, run_changelog_view, run_revert, run_merge;
RunProcedure run_compact, run_rewrite_deletes, run_convert_deletes, run_table_stats, run_partition_stats;
RunProcedure run_blame, run_row_history;
RunProcedure run_maintain, run_erase;
RunProcedure run_add_files, run_snapshot, run_migrate, run_ingest;

// By the argument `where`.
RowChoice chosen_rows(const Invocation& call, const Table& table);

// Sends rewrites to the Ray cluster that the call names, if any. Connected for as long as it lives.
class OnRay {
 public:
  explicit OnRay(const Invocation& call);

  // For a table in that place. Empty, which means here, if there is no cluster.
  Dispatch dispatch(const NamespaceRef& place) const;

 private:
  const Invocation& call_;
  std::unique_ptr<Cluster> cluster_;
};

}  // namespace bergy
