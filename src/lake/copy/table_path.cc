#include "lake/copy/table_path.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>
#include <set>
#include "base/errors.h"
#include "bergy/util/text.h"
#include "catalog/file_catalogs.h"
#include "catalog/layout.h"
#include "commit/commit.h"
#include "format/clones.h"
#include "lake/copy/mover.h"
#include "lake/copy/versions.h"
#include "scan/history.h"
#include "storage/paths.h"

namespace bergy {
namespace {

class Relocator {
 public:
  Relocator(const Table& table, const RelocateOptions& options)
      : table_(table),
        options_(options),
        staging_(options.staging_location ? absolute_location(*options.staging_location)
                                          : new_metadata_path(table, "copy-table-staging-", "")),
        files_(table.storage) {}

  Relocation run() {
    if (options_.source_prefix.empty() || options_.target_prefix.empty() ||
        options_.source_prefix == options_.target_prefix)
      fail(InvalidInput, "source_prefix and target_prefix must be two different paths");
    std::vector<std::string> versions;
    for (const MetadataLogEntry& entry : table_.metadata->metadata_log) versions.push_back(entry.file);
    versions.push_back(table_.metadata_location);
    if (options_.end_version) versions.erase(find_version(versions, *options_.end_version) + 1, versions.end());
    if (options_.start_version) {
      const auto start = find_version(versions, *options_.start_version);
      start_ = read_table_metadata(*table_.storage, *start);
      versions.erase(versions.begin(), start + (start + 1 == versions.end() ? 0 : 1));
    }
    table_.metadata = read_table_metadata(*table_.storage, versions.back());
    Mover mover({[&](const std::string& old, FileKind) { return moved(old); },
                 [&](const std::string& old, const std::string&) { list(old, old); },
                 std::bind_front(&Relocator::stage, this)});
    // Files that the earlier copy has are rewritten too, since the new ones record their sizes, but are not listed.
    if (start_) {
      Table copied = with_snapshots(
          table_, [&](const Snapshot& snapshot) { return start_->snapshots.find(snapshot.id) != nullptr; });
      listing_ = false;
      mover.survey(copied);
      mover.move(copied);
      listing_ = true;
    }
    mover.survey(table_);
    moved_ = mover.move(table_);
    for (const std::string& version : versions) rewrite_metadata(version);
    result_.latest_version = file_name_of(versions.back());
    if (options_.create_file_list)
      files_.write(*(result_.file_list = join_path(staging_, "file-list")),
                   fmt::format("{}\n", fmt::join(list_, "\n")));
    table_.storage->sync();
    files_.release();
    return result_;
  }

 private:
  static std::vector<std::string>::iterator find_version(std::vector<std::string>& versions, const std::string& name) {
    const auto found = std::ranges::find(versions, file_name_of(name), file_name_of);
    if (found == versions.end())
      throw Error(NotFound, name + " is not in the table's metadata log, or comes after end_version",
                  "choose from the table's metadata_log_entries");
    return found;
  }

  std::string relative(const std::string& path) const {
    if (!is_within(path, options_.source_prefix))
      fail(InvalidInput, "the table has the path {}, which does not begin with source_prefix", path);
    return normal_path(path).substr(normal_path(options_.source_prefix).size());
  }

  std::string moved(const std::string& path) const {
    const std::string& target = options_.target_prefix;
    return target.substr(0, target.find_last_not_of('/') + 1) + relative(path);
  }

  void list(const std::string& source, const std::string& original) {
    const auto cell = [](const std::string& path) {
      return path.find_first_of(",\"\n\r") == std::string::npos ? path : quote(path, '"');
    };
    const std::lock_guard lock(mutex_);
    if (listing_) list_.insert(cell(source) + "," + cell(moved(original)));
  }

  Successor stage(const std::string& original, FileKind kind) {
    const std::string path = staging_ + relative(original);
    list(path, original);
    const std::lock_guard lock(mutex_);
    result_.manifests += listing_ && kind == FileKind::Manifest ? 1 : 0;
    result_.delete_files += listing_ && kind == FileKind::PositionDeletes ? 1 : 0;
    return {moved(original), files_.create(path)};
  }

  void rewrite_metadata(const std::string& path) {
    TableMetadata metadata = *read_table_metadata(*table_.storage, path);
    // Holds and pins stay the original's.
    std::erase_if(metadata.properties, [](const auto& entry) {
      return entry.first.starts_with(kHoldPrefix) || entry.first.starts_with(kPinPrefix);
    });
    move_paths(metadata, std::bind_front(&Relocator::moved, this));
    take_snapshots(metadata, moved_.snapshots);
    const auto output = stage(path, FileKind::Metadata).output;
    output->write(encode_metadata(path, serialize(metadata)));
    output->close();
  }

  Table table_;
  const RelocateOptions& options_;
  std::string staging_;
  NewFiles files_;
  std::shared_ptr<const TableMetadata> start_;
  bool listing_ = true;
  std::mutex mutex_;
  std::set<std::string> list_;
  TableMetadata moved_;
  Relocation result_;
};

}  // namespace

Relocation rewrite_table_path(const Table& table, const RelocateOptions& options) {
  return Relocator(table, options).run();
}

}  // namespace bergy
