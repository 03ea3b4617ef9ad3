#include "lake/erase/keys.h"

#include <algorithm>
#include <unordered_set>

#include "base/parallel.h"
#include "columnar/arrow.h"
#include "format/types.h"
#include "rows/deletes.h"

namespace bergy {
namespace {

using Keys = std::unordered_set<std::string>;

// For equality deletes on one set of columns.
class KeyPlanner {
 public:
  KeyPlanner(const Table& table, std::vector<int> ids)
      : runtime_(*table.runtime), ids_(std::move(ids)), columns_(key_columns(*table.metadata, ids_)) {}

  void run(const std::vector<TracedFile*>& deletes, const std::vector<TracedFile*>& data, const Matches& matches) {
    const Positions none;
    const auto erased_in = [&](const TracedFile& traced) -> const Positions& {
      const auto found = matches.rows.find(traced.file.path);
      return traced.file.content != Content::Data ? traced.rows : found != matches.rows.end() ? found->second : none;
    };
    Keys suspect, needed;
    for (const auto* files : {&data, &deletes}) {
      collect(
          *files, suspect, [&](const TracedFile& traced) { return !erased_in(traced).empty(); },
          [&](const TracedFile& traced, int64_t position, const std::string&) {
            return erased_in(traced).contains(position);
          });
    }
    if (suspect.empty()) return;
    collect(
        data, needed, [](const TracedFile&) { return true; },
        [&](const TracedFile& traced, int64_t position, const std::string& key) {
          return suspect.contains(key) && !erased_in(traced).contains(position);
        });
    parallel_for(runtime_, deletes.size(), [&](size_t i) {
      TracedFile& traced = *deletes[i];
      traced.rows = {};
      bool has_suspect = false;
      each_key(traced, [&](int64_t position, const std::string& key) {
        has_suspect = has_suspect || suspect.contains(key);
        if (suspect.contains(key) && !needed.contains(key)) traced.rows.add(position);
      });
      // Some writers store the whole of the deleted row.
      traced.changes = !traced.rows.empty() ||
                       (has_suspect && !std::ranges::all_of(
                                           columns_of_file(*traced.table, traced.file.path, traced.file.format).fields,
                                           std::bind_front(is_key_of, std::cref(traced.file))));
    });
  }

 private:
  void each_key(const TracedFile& traced, const std::function<void(int64_t, const std::string&)>& visit) const {
    const TableMetadata& metadata = *traced.table->metadata;
    const ChunkReader next =
        read_file(*traced.table->storage, traced.file.path, traced.file.format,
                  {columns_, name_mapping_of(metadata.properties), partition_constants(metadata, traced.file)});
    std::string key;
    for (Chunk chunk = next(); chunk.batch; chunk = next()) {
      std::vector<std::pair<const Type*, ArrayPtr>> arrays;
      arrays.reserve(ids_.size());
      for (const int id : ids_)
        arrays.emplace_back(&find_field(columns_, id)->type, column_of(columns_, chunk.batch, id));
      for (int64_t row = 0; row < row_count(chunk.batch); ++row) {
        key.clear();
        for (const auto& [type, array] : arrays) append_key(key, *type, *array, row);
        visit(chunk.position + row, key);
      }
    }
  }

  void collect(const std::vector<TracedFile*>& files, Keys& keys, const auto& in_file, const auto& of_row) const {
    std::mutex mutex;
    parallel_for(runtime_, files.size(), [&](size_t i) {
      if (!in_file(*files[i])) return;
      each_key(*files[i], [&](int64_t position, const std::string& key) {
        if (!of_row(*files[i], position, key)) return;
        const std::lock_guard lock(mutex);
        keys.insert(key);
      });
    });
  }

  const Runtime& runtime_;
  std::vector<int> ids_;
  std::vector<Field> columns_;
};

}  // namespace

bool is_key_of(const ContentFile& deletes, const Field& column) {
  return std::ranges::any_of(deletes.equality_ids, [&](int id) { return find_field({&column, 1}, id) != nullptr; });
}

void plan_equality_deletes(const std::vector<TracedFile*>& deletes, const std::vector<TracedFile*>& data,
                           const Matches& matches) {
  std::map<std::vector<int>, std::vector<TracedFile*>> groups;
  for (TracedFile* traced : deletes) groups[traced->file.equality_ids].push_back(traced);
  for (const auto& [ids, group] : groups) {
    // The newest schema has the widest types.
    const auto newest =
        std::ranges::max(group, {}, [](const TracedFile* one) { return one->table->metadata->last_updated; });
    KeyPlanner(*newest->table, ids).run(group, data, matches);
  }
}

}  // namespace bergy
