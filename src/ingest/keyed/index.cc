#include "ingest/keyed/index.h"

#include "ingest/keyed/row_index.h"

namespace bergy::stream {

RowIndex& KeyIndex::open(const Table& table, const std::vector<int>& key_ids, int sharers) {
  drop_if_rewritten(table);
  if (!rows_ || !rows_->is_whole() || !rows_->hasher().serves(table.metadata->schema().fields, key_ids))
    rows_ = std::make_shared<RowIndex>(table, key_ids, sharers);
  table_uuid_ = table.metadata->uuid;
  return *rows_;
}

void KeyIndex::drop_if_rewritten(const Table& table) {
  if (table.metadata->uuid != table_uuid_) rows_ = nullptr;
}

}  // namespace bergy::stream
