#include "data/writes.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "base/errors.h"
#include "data/arrow.h"
#include "data/conform.h"
#include "data/row_deletes.h"
#include "format/partition.h"
#include "format/types.h"
#include "scan/manifests.h"

namespace bergy {
namespace {

Change write_all(const Table& table, const BatchReader& rows, const Destination& destination, NewFiles& files) {
  TableWriter writer(table, files);
  while (const Batch batch = rows()) writer.write(batch);
  Change change{.summary = destination.summary};
  change.append(writer.finish());
  return change;
}

PreparedWrite prepared(Change change, const Destination& destination) {
  int64_t rows = 0;
  for (const NewFile& added : change.add) rows += added.file.record_count;
  if (change.empty()) return {};
  return {write(std::move(change), destination.target), rows};
}

bool holds_only_spec(const Table& table, const Snapshot* head, int spec_id) {
  return !head || std::ranges::all_of(read_manifest_list(table, *head), [&](const ManifestFile& manifest) {
    return manifest.holds_deletes || !manifest.may_have_live_files() || manifest.spec_id == spec_id;
  });
}

// Equality deletes reach only their own partition, so they can be partitioned only if a key never lies in another.
bool key_fixes_partition(const Table& table, const Target& target) {
  const TableMetadata& metadata = *table.metadata;
  const auto from_key = [&](const PartitionField& field) {
    return field.transform.kind == Transform::Void ||
           std::ranges::count(metadata.schema().identifier_field_ids, field.source_id) > 0;
  };
  return metadata.spec().is_unpartitioned() ||
         (std::ranges::all_of(metadata.spec().fields, from_key) &&
          holds_only_spec(table, head_of(table, target), metadata.default_spec_id));
}

const PartitionSpec* fieldless_spec(const TableMetadata& metadata) {
  const auto found =
      std::ranges::find_if(metadata.specs, [](const PartitionSpec& spec) { return spec.fields.empty(); });
  return found == metadata.specs.end() ? nullptr : &*found;
}

Table with_fieldless_spec(Table table) {
  if (!fieldless_spec(*table.metadata))
    table.metadata = std::make_shared<const TableMetadata>(apply(*table.metadata, {{}, {AddSpec{}}}, 0));
  return table;
}

// Follows rows into their files, to delete each key once and all but the last row of a repeated key by position.
class UpsertTracker {
 public:
  UpsertTracker(const Table& table, int spec_id, NewFiles& files)
      : schema_(table.metadata->schema()),
        key_fields_(only_fields(schema_.fields, schema_.identifier_field_ids)),
        keys_(key_fields_, schema_.identifier_field_ids),
        deletes_(
            table, files,
            {.fields = key_fields_, .spec_id = spec_id, .equality_ids = schema_.identifier_field_ids, .sharers = 2}) {}

  // The batch's last column is each row's place in the input.
  void observe(const ContentFile& file, int64_t position, const Batch& batch) {
    const auto [slot, fresh] = file_places_.try_emplace(file.path, superseded_.size());
    if (fresh) superseded_.push_back({file, {}});
    const auto* arrivals = batch->column_data(batch->num_columns() - 1)->GetValues<int64_t>(1);
    const Batch keys = conform(batch, schema_.fields, key_fields_);
    std::vector<uint8_t> first_seen(batch->num_rows());
    keys_.update(keys, [&](int64_t row, int64_t& number) {
      Place place{arrivals[row], slot->second, position + row};
      if (number == KeyTable::kAbsent) {
        number = std::ssize(latest_);
        latest_.push_back(place);
        first_seen[row] = 1;
        return;
      }
      if (place.arrival > latest_[number].arrival) std::swap(place, latest_[number]);
      superseded_[place.file].positions.add(place.position);
    });
    deletes_.write(filter_rows(keys, first_seen));
  }

  void finish(const Table& table, NewFiles& files, Change& change) {
    change.append(deletes_.finish());
    std::erase_if(superseded_, [](const FilePositions& file) { return file.positions.empty(); });
    change.append(write_position_deletes(table, superseded_, files));
  }

 private:
  struct Place {
    int64_t arrival;
    size_t file;
    int64_t position;
  };

  Schema schema_;
  std::vector<Field> key_fields_;
  KeyTable keys_;
  TableWriter deletes_;
  std::deque<Place> latest_;
  std::map<std::string, size_t> file_places_;
  std::vector<FilePositions> superseded_;
};

}  // namespace

PreparedWrite append_rows(const Table& table, const BatchReader& rows, const Destination& destination,
                          NewFiles& files) {
  return prepared(write_all(table, rows, destination, files), destination);
}

PreparedWrite overwrite_rows(const Table& table, const BatchReader& rows, const Expr& filter,
                             const Destination& destination, NewFiles& files, const std::optional<ReadSet>& read) {
  Change change = write_all(table, rows, destination, files);
  change.remove_where = Region{filter};
  change.read = read;
  return prepared(std::move(change), destination);
}

PreparedWrite overwrite_partitions(const Table& table, const BatchReader& rows, const Destination& destination,
                                   NewFiles& files, const std::optional<ReadSet>& read) {
  Change change = write_all(table, rows, destination, files);
  if (change.add.empty()) return prepared({}, destination);
  Region region;
  if (!table.metadata->spec().is_unpartitioned()) {
    region.partitions.emplace();
    for (const NewFile& added : change.add)
      region.partitions->insert(partition_key(added.file.spec_id, added.file.partition));
  }
  change.read = read;
  if (read) change.read->region = region;
  change.remove_where = std::move(region);
  change.summary["replace-partitions"] = "true";
  return prepared(std::move(change), destination);
}

PreparedWrite upsert_rows(const Table& table, const BatchReader& rows, const Destination& destination,
                          NewFiles& files) {
  const std::string name = to_string(table.name);
  if (table.metadata->format_version < 2)
    throw Error(Unsupported, name + " has format version 1, which has no deletes",
                "set the table property 'format-version' to 2");
  if (table.metadata->schema().identifier_field_ids.empty()) {
    throw Error(InvalidInput, name + " has no identifier fields to match rows by",
                fmt::format("set them with  ALTER TABLE {} SET IDENTIFIER FIELDS ...", name));
  }
  const bool partitioned = key_fixes_partition(table, destination.target);
  const Table planned = partitioned ? table : with_fieldless_spec(table);
  const int spec_id = partitioned ? table.metadata->default_spec_id : fieldless_spec(*planned.metadata)->id;

  UpsertTracker tracker(planned, spec_id, files);
  TableWriter writer(planned, files, {.sharers = 2, .observer = std::bind_front(&UpsertTracker::observe, &tracker)});
  int64_t count = 0;
  while (const Batch batch = rows()) {
    std::vector<int64_t> arrivals(batch->num_rows());
    std::iota(arrivals.begin(), arrivals.end(), std::exchange(count, count + batch->num_rows()));
    writer.write(append_column(batch, int64_array(std::move(arrivals))));
  }
  Change change{.summary = destination.summary};
  change.append(writer.finish());
  tracker.finish(planned, files, change);
  if (change.empty()) return prepared({}, destination);

  const Step step = [add = write(std::move(change), destination.target), partitioned, spec_id,
                     target = destination.target](const Table& state, Attempt& attempt) {
    const Table ready = partitioned ? state : with_fieldless_spec(state);
    const bool reaches_all = partitioned ? state.metadata->spec(spec_id).is_unpartitioned() ||
                                               holds_only_spec(state, head_of(state, target), spec_id)
                                         : fieldless_spec(*ready.metadata)->id == spec_id;
    if (!reaches_all)
      throw Error(Conflict, "the table's partitioning changed during the upsert", "nothing was changed; run it again");
    std::vector<Update> updates = add(ready, attempt);
    if (ready.metadata != state.metadata) updates.insert(updates.begin(), AddSpec{});
    return updates;
  };
  return {step, count};
}

}  // namespace bergy
