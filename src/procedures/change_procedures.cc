// The procedures that stand on row changes: diff, the changelog, revert and merge.
#include "procedures/procedure.h"

namespace bergy {

std::vector<Procedure> change_procedures() {
  using enum ParamType;
  constexpr Param kIdentifiers = {"identifier_columns", Texts,
                                  "The columns that identify a row; the table's identifier fields"};
  return {
      {"diff",
       "Show the rows that differ between two versions",
       "'shop.orders', 'good'",
       Effect::Reads,
       {kTableParam,
        {"from", Point, "A snapshot id, a ref or a timestamp", true},
        {"to", Point, "The same; the head of main, or of the session's branch"},
        kIdentifiers,
        {"summary", Boolean, "Instead, count `inserted_rows`, `deleted_rows` and `updated_rows` for each `partition`"}},
       {{kTableColumns, Kind::Struct}, {"_change_type", Kind::String}},
       kNeedsRows},
      {"create_changelog_view",
       "Make a temporary view of the rows that each commit changed",
       "'shop.orders', identifier_columns => array('order_id')",
       Effect::Reads,
       {kTableParam,
        {"changelog_view", Text, "Its name; the table's with `_changes`"},
        {"options", Map,
         "`start-snapshot-id` or `start-timestamp`, exclusive; `end-snapshot-id` or `end-timestamp`, inclusive"},
        {"compute_updates", Boolean,
         "Pair rows into UPDATE_BEFORE and UPDATE_AFTER; true if `identifier_columns` are given"},
        kIdentifiers,
        {"net_changes", Boolean, "Leave out changes that a later commit undid"}},
       {{"changelog_view", Kind::String}},
       kNeedsRows},
      {"revert_snapshot",
       "Undo one commit with a new one, and keep those that came after it",
       "'shop.orders', (SELECT snapshot_id FROM shop.orders.refs WHERE name = 'main'), where => 'region = ''south'''",
       Effect::MovesRef,
       {kTableParam,
        {"snapshot_id", Id, "The commit to undo", true},
        {"branch", Text, "The branch to undo it on; that of `spark.wap.branch`, or main"},
        {"where", Text, "Undo only its changes to the rows that match this condition"},
        kIdentifiers,
        kCheckParam},
       {{"current_snapshot_id", Kind::Long}, {"restored_rows", Kind::Long}, {"removed_rows", Kind::Long}},
       kNeedsRows,
       "revert"},
      {"merge_branch",
       "Bring the changes of a branch to another, also when both have moved",
       "'shop.orders', 'fix', check => 'SELECT min(amount) >= 0 FROM candidate'",
       Effect::MovesRef,
       {kTableParam,
        {"source", Point, "The branch, tag or snapshot to merge", true},
        {"branch", Text, "The branch to merge into; main, or the session's branch if that is not the source"},
        kCheckParam,
        kIdentifiers},
       {{"current_snapshot_id", Kind::Long},
        {"added_rows", Kind::Long},
        {"removed_rows", Kind::Long},
        {"method", Kind::String}},
       kNeedsRows,
       "merge"},
  };
}

}  // namespace bergy
