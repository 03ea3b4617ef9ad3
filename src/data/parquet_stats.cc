// What a Parquet footer says about the values.
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include "base/bytes.h"
#include "data/parquet.h"
#include "format/types.h"
#include "format/values.h"

namespace bergy {
namespace {

bool counts_millis(const parquet::LogicalType& logical) {
  constexpr auto kMillis = parquet::LogicalType::TimeUnit::MILLIS;
  if (logical.is_timestamp()) return static_cast<const parquet::TimestampLogicalType&>(logical).time_unit() == kMillis;
  return logical.is_time() && static_cast<const parquet::TimeLogicalType&>(logical).time_unit() == kMillis;
}

// A bound from its plain encoding. Null where it cannot be used.
Value decode_bound(const std::string& plain, const parquet::ColumnDescriptor& column, const Type& type) {
  const auto physical = column.physical_type();
  if (physical == parquet::Type::INT96 || column.logical_type()->is_float16()) return {};
  if (physical != parquet::Type::INT32 && physical != parquet::Type::INT64) return from_bytes(type, plain);
  if (column.sort_order() != parquet::SortOrder::SIGNED || plain.size() != (physical == parquet::Type::INT32 ? 4 : 8))
    return {};
  int64_t number = plain.size() == 4 ? load_le<int32_t>(plain.data()) : load_le<int64_t>(plain.data());
  if (counts_millis(*column.logical_type()) && __builtin_mul_overflow(number, 1000, &number)) return {};
  return type.kind == Kind::Decimal ? Value(Int128{number}) : number;
}

void visit_leaves(std::span<const Field> fields, bool single, int& place,
                  const std::function<void(const Field&, int, bool)>& visit) {
  for (const Field& field : fields) {
    if (!field.type.is_nested()) visit(field, place++, single);
    visit_leaves(field.type.fields, single && field.type.kind == Kind::Struct, place, visit);
  }
}

}  // namespace

void for_each_leaf(std::span<const Field> fields, const std::function<void(const Field&, int, bool)>& visit) {
  int place = 0;
  visit_leaves(fields, true, place, visit);
}

ColumnMetrics parquet_metrics(const parquet::RowGroupMetaData& group, int place, const Type& type) {
  const auto chunk = group.ColumnChunk(place);
  ColumnMetrics metrics{.size = chunk->total_compressed_size(), .values = chunk->num_values()};
  const auto stats = chunk->is_stats_set() ? chunk->statistics() : nullptr;
  if (!stats) return metrics;
  if (stats->HasNullCount()) metrics.nulls = stats->null_count();
  if (!stats->HasMinMax() || !is_ordered(type.kind)) return metrics;
  Value lower = decode_bound(stats->EncodeMin(), *group.schema()->Column(place), type);
  Value upper = decode_bound(stats->EncodeMax(), *group.schema()->Column(place), type);
  if (lower.is_null() || upper.is_null() || is_nan(lower) || is_nan(upper)) return metrics;
  metrics.lower = std::move(lower);
  metrics.upper = std::move(upper);
  return metrics;
}

FileMetrics parquet_metrics(const parquet::FileMetaData& file, std::span<const Field> fields) {
  FileMetrics all;
  for_each_leaf(fields, [&](const Field& field, int place, bool single) {
    if (!single || field.id == kNoFieldId) return;
    ColumnMetrics total{.size = 0, .values = 0, .nulls = 0};
    bool bounded = true;
    for (int i = 0; i < file.num_row_groups(); ++i) {
      const ColumnMetrics part = parquet_metrics(*file.RowGroup(i), place, field.type);
      *total.size += *part.size;
      *total.values += *part.values;
      total.nulls = total.nulls && part.nulls ? std::optional(*total.nulls + *part.nulls) : std::nullopt;
      if (!part.lower.is_null()) total.include(part.lower, part.upper);
      bounded = bounded && (!part.lower.is_null() || part.nulls == part.values);
    }
    if (!bounded) total.lower = total.upper = Value();
    all[field.id] = std::move(total);
  });
  return all;
}

std::vector<int64_t> parquet_split_offsets(const parquet::FileMetaData& file) {
  std::vector<int64_t> offsets;
  for (int i = 0; i < file.num_row_groups() && file.num_columns() > 0; ++i) {
    const auto first = file.RowGroup(i)->ColumnChunk(0);
    const bool dictionary_first = first->has_dictionary_page() && first->dictionary_page_offset() > 0;
    offsets.push_back(dictionary_first ? std::min(first->dictionary_page_offset(), first->data_page_offset())
                                       : first->data_page_offset());
  }
  return offsets;
}

}  // namespace bergy
