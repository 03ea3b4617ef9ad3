#include "data/import.h"

#include <algorithm>
#include <unordered_set>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "data/file_reader.h"
#include "format/types.h"
#include "format/values.h"
#include "scan/history.h"
#include "scan/manifests.h"
#include "scan/overlap.h"
#include "storage/paths.h"

namespace bergy {
namespace {

std::string unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = text[i] == '%' && i + 2 < text.size() ? from_hex(text.substr(i + 1, 2)) : std::nullopt;
    plain += byte ? (*byte)[0] : text[i];
    i += byte ? 2 : 0;
  }
  return plain;
}

std::optional<SourceFile> describe_path(const std::string& path, std::string_view relative,
                                        std::optional<FileFormat> format) {
  SourceFile file{path};
  const auto parts = split(relative, '/');
  for (const std::string& part : parts) {
    const size_t equals = &part == &parts.back() ? std::string::npos : part.find('=');
    if (part.starts_with('.') || (part.starts_with('_') && equals == std::string::npos))
      return std::nullopt;  // _SUCCESS, _temporary, checksums
    if (equals == std::string::npos) continue;
    const std::string value = unescape(part.substr(equals + 1));
    file.partition.emplace_back(unescape(part.substr(0, equals)),
                                value == "__HIVE_DEFAULT_PARTITION__" ? std::nullopt : std::optional(value));
  }
  for (const FileFormat candidate : {FileFormat::Parquet, FileFormat::Orc, FileFormat::Avro}) {
    if (!format && lower(path).ends_with("." + lower(to_string(candidate)))) format = candidate;
  }
  if (!format)
    throw Error(InvalidInput, "cannot tell the format of " + path, "name it, as in  `parquet`.`/path/to/folder`");
  file.format = *format;
  return file;
}

std::vector<std::string> partition_names(const SourceFile& file) {
  std::vector<std::string> names;
  names.reserve(file.partition.size());
  for (const auto& [name, value] : file.partition) names.push_back(name);
  return names;
}

// The narrowest type in which every value reads back as it is spelled, so that 007 stays text.
Type partition_column_type(const std::vector<SourceFile>& files, size_t place) {
  for (const Type& type : {Type{Kind::Int}, Type{Kind::Long}, Type{Kind::Date}}) {
    const auto fits = [&](const SourceFile& file) {
      const auto& text = file.partition[place].second;
      return !text || to_text(type, from_text(type, *text).value_or(Value())) == *text;
    };
    if (std::ranges::all_of(files, fits)) return type;
  }
  return {Kind::String};
}

void merge_fields(std::vector<Field>& all, const std::vector<Field>& more, bool in_struct) {
  for (const Field& field : more) {
    const auto index = match_name(field.name, names_of(all));
    Field& merged =
        index ? all[*index] : all.emplace_back(Field{0, field.name, field.type, !in_struct && field.name == "key"});
    if (!index) merged.type.fields.clear();
    if (can_promote(merged.type, field.type, 2)) merged.type = field.type;
    if (merged.type.kind == field.type.kind)
      merge_fields(merged.type.fields, field.type.fields, field.type.kind == Kind::Struct);
  }
}

const PartitionSpec& spec_for(const Table& table, const SourceFile& file) {
  const TableMetadata& metadata = *table.metadata;
  const auto names = partition_names(file);
  const auto fits = [&](const PartitionSpec& spec) {
    size_t used = 0;
    for (const PartitionField& field : spec.fields) {
      if (field.transform.kind == Transform::Void) continue;
      const auto column = std::ranges::find(metadata.schema().fields, field.source_id, &Field::id);
      if (field.transform.kind != Transform::Identity || column == metadata.schema().fields.end() ||
          !match_name(column->name, names))
        return false;
      ++used;
    }
    return used == names.size();
  };
  if (fits(metadata.spec())) return metadata.spec();
  if (const auto other = std::ranges::find_if(metadata.specs, fits); other != metadata.specs.end()) return *other;
  throw Error(
      InvalidInput,
      fmt::format("the files are {}, and {} is not partitioned that way",
                  names.empty() ? "in no partition folders" : "in folders by " + join(names, ", "),
                  to_string(table.name)),
      "add_files needs identity partitions that match the folders; to repartition the rows, use INSERT ... SELECT");
}

Row partition_of(const Table& table, const PartitionSpec& spec, const SourceFile& file) {
  Row values(spec.fields.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (spec.fields[i].transform.kind == Transform::Void) continue;
    const Field& column = *find_field(table.metadata->schema().fields, spec.fields[i].source_id);
    const auto& text = file.partition.at(*match_name(column.name, partition_names(file))).second;
    const auto value = text ? from_text(column.type, *text) : std::optional(Value());
    if (!value || (value->is_null() && column.required))
      fail(InvalidInput, "{}: {} is no value of the {} column {}", file.path, text.value_or("null"),
           to_string(column.type), column.name);
    values[i] = *value;
  }
  return values;
}

bool reads_as(const Type& stored, const Type& wanted) {
  if (is_timestamp(stored.kind) && is_timestamp(wanted.kind))
    return ticks_per_second(stored.kind) == ticks_per_second(wanted.kind);
  if (stored.is_nested()) return stored.kind == wanted.kind || wanted.kind == Kind::Variant;
  return stored == wanted || can_promote(stored, wanted, 2) ||
         (stored == fixed_type(16) && wanted.kind == Kind::Uuid) ||
         (stored.kind == Kind::Binary && wanted.kind == Kind::String);
}

// Every column must reach the table's column of the same name, and no other.
void check_fields(const std::string& path, std::span<const Field> stored, std::span<const Field> columns) {
  for (const Field& field : stored) {
    const auto by_name = match_name(field.name, names_of(columns));
    const auto by_id = std::ranges::find(columns, field.id, &Field::id);
    if (by_name && by_id != columns.begin() + static_cast<ptrdiff_t>(*by_name)) {
      throw Error(
          InvalidInput,
          fmt::format(
              "{}: its column {} would not be read as the table's {}, because its field id or its spelling differs",
              path, field.name, columns[*by_name].name),
          "copy the rows with INSERT ... SELECT instead");
    }
    if (by_id == columns.end()) continue;
    if (!reads_as(field.type, by_id->type))
      fail(InvalidInput, "{}: its column {} is {}, and the table's {} is {}", path, field.name, to_string(field.type),
           by_id->name, to_string(by_id->type));
    if (by_id->type.is_nested()) check_fields(path, field.type.fields, by_id->type.fields);
  }
}

ContentFile describe_file(const Table& table, const SourceFile& source, const NameMapping& mapping,
                          const MetricsConfig& metrics) {
  const auto& columns = table.metadata->schema().fields;
  const PartitionSpec& spec = spec_for(table, source);
  FileFacts facts = inspect_file(*table.storage, source.path, source.format, mapping);
  check_fields(source.path, facts.fields, columns);
  bool has_any = false;
  for (const Field& column : columns) {
    const Field* stored = find_field(facts.fields, column.id);
    has_any = has_any || stored;
    if (std::ranges::count(spec.fields, column.id, &PartitionField::source_id) > 0) {
      facts.metrics.erase(column.id);  // the folder's value is the one that is read
    } else if (column.required && (!stored ? !column.initial_default
                                           : facts.metrics.contains(column.id) && facts.metrics[column.id].nulls > 0)) {
      fail(InvalidInput, "{}: the column {} is NOT NULL, and the file lacks values for it", source.path, column.name);
    }
  }
  if (!has_any) fail(InvalidInput, "{} has none of the table's columns", source.path);
  return {Content::Data,
          source.format,
          source.path,
          spec.id,
          partition_of(table, spec, source),
          facts.record_count,
          facts.size,
          metrics.to_stats(facts.metrics),
          facts.split_offsets};
}

// Of a Parquet file only the footer is read; the others are decoded whole.
void inspect_each(const Table& table, const std::vector<SourceFile>& files, const std::function<void(size_t)>& work) {
  const bool footers = std::ranges::count(files, FileFormat::Parquet, &SourceFile::format) == std::ssize(files);
  footers ? parallel_requests(table, files.size(), work) : parallel_for(*table.runtime, files.size(), work);
}

void refuse_known_paths(const Table& table, const Snapshot* head, const Change& change, bool refuse_duplicates) {
  std::unordered_set<std::string> paths;
  for (const NewFile& added : change.add) paths.insert(normal_path(added.file.path));
  const auto is_ours = [&](const ManifestEntry& entry) { return paths.contains(normal_path(entry.file.path)); };
  if (head && refuse_duplicates) {
    const auto live = read_live_entries(table, *head, kNoStats, std::not_fn(&ManifestFile::holds_deletes), is_ours);
    if (!live.empty())
      throw Error(
          AlreadyExists,
          fmt::format("{} is in the table already, and adding it again would double its rows", live[0].file.path),
          "add only the new files, with partition_filter");
  }
  for (const Snapshot* ancestor : ancestors(*table.metadata, head)) {
    for (const ManifestEntry& entry :
         ancestor->operation() == "append" ? std::vector<ManifestEntry>() : read_changes(table, *ancestor, kNoStats)) {
      if (entry.is_live() || !is_ours(entry)) continue;
      throw Error(InvalidInput,
                  fmt::format("cannot add {}: an earlier commit removed it, and Java's expiry deletes such a path even "
                              "if it is live again\n  {}",
                              entry.file.path, describe(*ancestor)),
                  "copy the file to a new path and add that, or roll the table back");
    }
  }
}

}  // namespace

std::vector<SourceFile> list_source_files(Storage& storage, const std::string& location,
                                          std::optional<FileFormat> format, const Properties& partition_filter) {
  std::vector<SourceFile> files;
  const auto take = [&](const std::string& path, std::string_view relative) {
    if (auto file = describe_path(path, relative, format)) files.push_back(*std::move(file));
  };
  if (storage.exists(location)) take(location, file_name_of(location));
  storage.list(location, [&](const FileInfo& file) {
    if (file.path.ends_with(".metadata.json"))
      throw Error(InvalidInput, location + " holds an Iceberg table, not all of whose files are live",
                  "use register_table, or iceberg_scan()");
    if (file.size > 0) take(file.path, std::string_view(file.path).substr(join_path(location, "").size()));
    return true;
  });
  std::ranges::sort(files, {}, &SourceFile::path);
  for (const SourceFile& file : files) {
    if (partition_names(file) != partition_names(files[0]))
      fail(InvalidInput, "{} and {} lie in different kinds of partition folders", files[0].path, file.path);
  }
  for (const auto& [name, value] : partition_filter) {
    const auto place = files.empty() ? 0 : match_name(name, partition_names(files[0]));
    if (!place) fail(InvalidInput, "the folders under {} are not partitioned by {}", location, name);
    std::erase_if(files, [&](const SourceFile& file) { return file.partition[*place].second != value; });
  }
  if (files.empty())
    fail(NotFound, "there are no data files under {}{}", location,
         partition_filter.empty() ? "" : " that pass the partition filter");
  return files;
}

TableDefinition define_for_files(const Table& staged, const std::vector<SourceFile>& files) {
  std::vector<std::vector<Field>> schemas(files.size());
  inspect_each(staged, files,
               [&](size_t i) { schemas[i] = inspect_file(*staged.storage, files[i].path, files[i].format).fields; });
  TableDefinition definition;
  for (const auto& fields : schemas) merge_fields(definition.columns, fields, true);
  for (size_t i = 0; i < files[0].partition.size(); ++i) {
    const std::string& name = files[0].partition[i].first;
    if (!match_name(name, names_of(definition.columns)))
      definition.columns.push_back(optional_field(0, name, partition_column_type(files, i)));
    definition.partitioning.push_back({{name}});
  }
  for_each_field(definition.columns, [&](const Field& field) {
    const Kind kind = field.type.kind;
    if (kind == Kind::TimestampNs || kind == Kind::TimestampTzNs || kind == Kind::Unknown)
      definition.properties["format-version"] = "3";
  });
  return definition;
}

PreparedWrite import_files(const Table& table, const std::vector<SourceFile>& files, bool refuse_duplicates) {
  const TableMetadata& metadata = *table.metadata;
  NameMapping mapping = name_mapping_of(metadata.properties).value_or(NameMapping());
  update_name_mapping(mapping, metadata.schema().fields);
  const MetricsConfig metrics(metadata, metadata.schema().fields);
  Change change{.add = std::vector<NewFile>(files.size())};
  inspect_each(table, files, [&](size_t i) { change.add[i].file = describe_file(table, files[i], mapping, metrics); });
  int64_t rows = 0;
  for (const NewFile& added : change.add) rows += added.file.record_count;

  const Step append = write([change, refuse_duplicates](const Table& state, const Snapshot* head, Attempt&) {
    refuse_known_paths(state, head, change, refuse_duplicates);
    return change;
  });
  return {[append, text = serialize(mapping), schema_id = metadata.current_schema_id](const Table& state,
                                                                                      Attempt& attempt) {
            if (state.metadata->current_schema_id != schema_id)
              throw Error(Conflict, "the table's schema changed during the import",
                          "nothing was changed; run it again");
            std::vector<Update> updates = append(state, attempt);
            updates.emplace_back(SetProperties{{{kNameMappingProperty, text}}});
            return updates;
          },
          rows};
}

}  // namespace bergy
