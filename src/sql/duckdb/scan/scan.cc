// The table function through which DuckDB reads our relations.
#include <atomic>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/table_filter_state.hpp>
#include <duckdb/storage/table/column_segment.hpp>

#include "base/errors.h"
#include "columnar/arrow.h"
#include "columnar/sieve/sieve.h"
#include "sql/duckdb/scan/bound.h"

namespace bergy {
namespace {

using duckdb::ClientContext;
using duckdb::idx_t;
using duckdb::unique_ptr;

using ScanInfo = Holder<duckdb::TableFunctionInfo>;

struct Shared final : duckdb::GlobalTableFunctionState {
  idx_t MaxThreads() const override { return std::max<idx_t>(1, splits.count); }

  std::vector<Field> fields;
  std::vector<size_t> outputs;  // the place in DuckDB's chunk for each field
  Expr wanted;                  // by the filter and the joins
  Splits splits;
  std::atomic<size_t> next_split = 0;
};

// One thread has its own, since a filter that turns out to drop few rows switches itself off.
struct JoinFilter {
  idx_t column;
  const duckdb::TableFilter* test;
  std::unique_ptr<duckdb::TableFilterState> state;
};

struct ScanCursor final : duckdb::LocalTableFunctionState {
  std::optional<Sieve> sieve;
  std::vector<JoinFilter> joins;
  size_t split = 0;
  BatchReader next;
  Batch batch;
  int64_t offset = 0;
  std::vector<ColumnFiller> fillers;
};

unique_ptr<duckdb::FunctionData> bind(ClientContext& /*context*/, duckdb::TableFunctionBindInput& input,
                                      duckdb::vector<duckdb::LogicalType>& types, duckdb::vector<std::string>& names) {
  Bridge& bridge = input.info->Cast<ScanInfo>().value;
  const auto number = input.inputs[0].GetValue<idx_t>();
  if (number >= bridge.relations.size())
    throw duckdb::BinderException("a table cannot be used beyond the statement that names it");
  const std::vector<Field>& columns = bridge.relations[number]->columns;
  std::ranges::move(distinct_names(columns), std::back_inserter(names));
  for (const Field& column : columns) types.push_back(to_duck(column.type));
  return duckdb::make_uniq<BoundScan>(bridge, bridge.relations[number]);
}

duckdb::virtual_column_map_t hidden_columns(ClientContext& /*context*/,
                                            duckdb::optional_ptr<duckdb::FunctionData> data) {
  duckdb::virtual_column_map_t columns = {{duckdb::COLUMN_IDENTIFIER_EMPTY, {"", duckdb::LogicalType::BOOLEAN}}};
  idx_t id = kFirstHidden;
  for (const Field& field : data->Cast<BoundScan>().relation->hidden)
    columns.emplace(id++, duckdb::TableColumn(field.name, to_duck(field.type)));
  return columns;
}

// The filters stay in the plan: we only prune with them.
void push_filters(ClientContext& context, duckdb::LogicalGet& get, duckdb::FunctionData* data,
                  duckdb::vector<unique_ptr<duckdb::Expression>>& filters) {
  auto& bound = data->Cast<BoundScan>();
  for (const auto& filter : filters) {
    Expr translated = translate_filter(context, *filter, [&](const duckdb::ColumnBinding& binding) -> const Field* {
      if (binding.table_index != get.table_index) return nullptr;
      const idx_t id = get.GetColumnIds()[binding.column_index].GetPrimaryIndex();
      return id < bound.relation->columns.size() ? bound.field(id) : nullptr;
    });
    std::string text = to_string(translated, bound.relation->columns);
    if (translated.op == Expr::Opaque || std::ranges::count(bound.pushed, text) > 0) continue;
    bound.pushed.push_back(std::move(text));
    bound.filter = std::move(bound.filter) && std::move(translated);
  }
}

Expr join_keys(ClientContext& context, const duckdb::TableFunctionInitInput& input) {
  const auto& bound = input.bind_data->Cast<BoundScan>();
  Expr keys;
  if (!input.filters) return keys;
  for (const auto& [place, filter] : input.filters->filters) {
    if (input.column_ids.at(place) >= bound.relation->columns.size()) continue;
    const Field* field = bound.field(input.column_ids[place]);
    const duckdb::BoundColumnRefExpression column(to_duck(field->type), {});
    keys = std::move(keys) && translate_filter(context, *filter->ToExpression(column), [&](auto&) { return field; });
  }
  return keys;
}

unique_ptr<duckdb::GlobalTableFunctionState> start(ClientContext& context, duckdb::TableFunctionInitInput& input) {
  const auto& bound = input.bind_data->Cast<BoundScan>();
  auto shared = duckdb::make_uniq<Shared>();
  for (size_t i = 0; i < input.column_ids.size(); ++i) {
    const Field* field = bound.field(input.column_ids[i]);
    if (!field) continue;
    shared->fields.push_back(*field);
    shared->outputs.push_back(i);
  }
  bound.bridge.guard([&] {
    const Expr keys = join_keys(context, input);
    shared->wanted = bound.filter && keys;
    shared->splits = bound.relation->scan_for_join(shared->fields, bound.filter, keys);
  });
  return shared;
}

unique_ptr<duckdb::LocalTableFunctionState> start_thread(duckdb::ExecutionContext& context,
                                                         duckdb::TableFunctionInitInput& input,
                                                         duckdb::GlobalTableFunctionState* shared) {
  auto cursor = duckdb::make_uniq<ScanCursor>();
  cursor->fillers.resize(shared->Cast<Shared>().fields.size());
  if (!input.filters) return cursor;
  for (const auto& [column, test] : input.filters->filters)
    cursor->joins.push_back({column, test.get(), duckdb::TableFilterState::Initialize(context.client, *test)});
  return cursor;
}

// Drops the rows that no join can match. False if none is left.
bool keep_joinable(const std::vector<JoinFilter>& filters, duckdb::DataChunk& rows) {
  duckdb::SelectionVector selection;
  idx_t kept = rows.size();
  for (const auto& [column, test, state] : filters) {
    duckdb::UnifiedVectorFormat values;
    rows.data[column].ToUnifiedFormat(rows.size(), values);
    duckdb::ColumnSegment::FilterSelection(selection, rows.data[column], values, *test, *state, rows.size(), kept);
    if (kept == 0) return false;
  }
  if (kept < rows.size()) rows.Slice(selection, kept);
  return true;
}

Sieve make_sieve(const BoundScan& bound, const Shared& shared) {
  Sieve sieve;
  if (bound.table()) sieve.require(shared.fields, shared.wanted);
  for (const auto& [field_id, collector] : bound.join_keys) {
    const auto column = std::ranges::find(shared.fields, field_id, &Field::id) - shared.fields.begin();
    if (auto keys = collector->set()) sieve.require(static_cast<int>(column), std::move(keys));
  }
  return sieve;
}

bool advance(Shared& shared, ScanCursor& cursor) {
  while (!cursor.batch || cursor.offset == cursor.batch->num_rows()) {
    cursor.offset = 0;
    cursor.batch = cursor.next ? cursor.next() : nullptr;
    if (cursor.batch) {
      cursor.batch = cursor.sieve->sift(cursor.batch);
      continue;
    }
    cursor.next = nullptr;
    const size_t split = shared.next_split++;
    if (split >= shared.splits.count) return false;
    cursor.next = shared.splits.open(cursor.split = split);
  }
  return true;
}

void scan(ClientContext& /*context*/, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  auto& shared = input.global_state->Cast<Shared>();
  auto& cursor = input.local_state->Cast<ScanCursor>();
  const auto& bound = input.bind_data->Cast<BoundScan>();
  Bridge& bridge = bound.bridge;
  bridge.guard([&] {
    if (!cursor.sieve) cursor.sieve = make_sieve(bound, shared);
    for (; advance(shared, cursor); output.Reset()) {
      const int64_t count = std::min<int64_t>(STANDARD_VECTOR_SIZE, cursor.batch->num_rows() - cursor.offset);
      for (size_t i = 0; i < shared.fields.size(); ++i) {
        cursor.fillers[i].fill(output.data[shared.outputs[i]], shared.fields[i].type,
                               cursor.batch->column(static_cast<int>(i)), cursor.offset, count);
        if (holds_extremes(output.data[shared.outputs[i]], count)) bridge.was_given_extremes = true;
      }
      output.SetCardinality(count);
      cursor.offset += count;
      if (keep_joinable(cursor.joins, output)) return;
    }
  });
}

duckdb::OperatorPartitionData order_of_rows(ClientContext& /*context*/, duckdb::TableFunctionGetPartitionInput& input) {
  return duckdb::OperatorPartitionData(input.local_state->Cast<ScanCursor>().split);
}

unique_ptr<duckdb::NodeStatistics> cardinality(ClientContext& /*context*/, const duckdb::FunctionData* data) {
  const auto rows = data->Cast<BoundScan>().relation->estimated_rows();
  return rows >= 0 ? duckdb::make_uniq<duckdb::NodeStatistics>(*rows) : nullptr;
}

// Only what guides the order of joins. DuckDB would rely on bounds for its results, and some writers get them wrong.
unique_ptr<duckdb::BaseStatistics> column_statistics(ClientContext& /*context*/, const duckdb::FunctionData* data,
                                                     idx_t id) {
  Relation& relation = *data->Cast<BoundScan>().relation;
  const auto distinct = id < relation.columns.size() ? relation.estimated_distinct(relation.columns[id]) : std::nullopt;
  if (!distinct || *distinct <= 0) return nullptr;
  auto statistics = duckdb::BaseStatistics::CreateUnknown(to_duck(relation.columns[id].type)).ToUnique();
  statistics->SetDistinctCount(*distinct);
  return statistics;
}

duckdb::vector<duckdb::PartitionStatistics> exact_count(ClientContext& /*context*/,
                                                        duckdb::GetPartitionStatsInput& input) {
  const auto& bound = input.bind_data->Cast<BoundScan>();
  if (!bound.bridge.has_count || bound.filter.op != Expr::True) return {};
  const auto rows = bound.bridge.guard([&] { return bound.relation->exact_rows(); });
  if (!rows) return {};
  duckdb::PartitionStatistics all;
  all.count = *rows;
  all.count_type = duckdb::CountType::COUNT_EXACT;
  return {all};
}

duckdb::InsertionOrderPreservingMap<std::string> explain(duckdb::TableFunctionToStringInput& input) {
  const auto& bound = input.bind_data->Cast<BoundScan>();
  duckdb::InsertionOrderPreservingMap<std::string> lines;
  if (!bound.bridge.explaining) return lines;
  for (auto& [key, value] : bound.bridge.guard([&] { return bound.relation->explain(bound.filter); }))
    lines[key] = std::move(value);
  return lines;
}

}  // namespace

void register_scan(duckdb::ExtensionLoader& loader, Bridge& bridge) {
  duckdb::TableFunction function(kScanName, {duckdb::LogicalType::BIGINT}, scan, bind, start, start_thread);
  function.function_info = duckdb::make_shared_ptr<ScanInfo>(bridge);
  function.projection_pushdown = true;
  function.pushdown_complex_filter = push_filters;
  function.get_virtual_columns = hidden_columns;
  function.get_partition_data = order_of_rows;
  function.get_partition_stats = exact_count;
  function.cardinality = cardinality;
  function.statistics = column_statistics;
  function.to_string = explain;
  loader.RegisterFunction(function);
  register_join_filters(loader);
}

}  // namespace bergy
