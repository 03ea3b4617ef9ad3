#include "lake/copy/mover.h"

#include <filesystem>

#include "base/errors.h"
#include "catalog/layout.h"
#include "format/types.h"
#include "rows/delete_calls.h"
#include "scan/overlap.h"
#include "scan/side_files.h"
#include "storage/paths.h"

namespace bergy {
namespace {

void link_file(const std::string& old, const std::string& path, NewFiles& files) {
  constexpr const char* kHint = "copy the files instead";
  if (!is_local(old) || !is_local(path)) throw Error(Unsupported, "only files on a local disk can be linked", kHint);
  const std::filesystem::path to(split_uri(path).path);
  std::error_code error;
  std::filesystem::create_directories(to.parent_path(), error);
  std::filesystem::create_hard_link(std::filesystem::weakly_canonical(split_uri(old).path), to, error);
  if (error == std::errc::file_exists) fail(AlreadyExists, "{} exists", path);
  if (error) throw Error(Unavailable, fmt::format("cannot link {}: {}", old, error.message()), kHint);
  files.adopt({path});
}

}  // namespace

int64_t copy_file(const InputFile& input, OutputFile& output, const Runtime& runtime) {
  const int64_t piece = input.is_remote() ? 16 << 20 : 512 << 10;
  std::string buffer(std::min(piece, input.size()), '\0');
  for (int64_t at = 0; at < input.size(); at += piece) {
    runtime.throw_if_interrupted();
    buffer.resize(std::min(piece, input.size() - at));
    input.read(at, buffer);
    output.write(buffer);
  }
  output.close();
  return input.size();
}

Route route_into(const Table& home, NewFiles& files, const std::shared_ptr<Storage>& from, bool link) {
  // A new table has no files yet, even if those that it is to have name its folder.
  const auto place = [home](const std::string& old, FileKind kind) {
    return !home.metadata_location.empty() && is_in_own_folders(*home.metadata, old) ? old
                                                                                     : fresh_path(home, old, kind);
  };
  const auto carry = [from, link, &files, runtime = home.runtime](const std::string& old, const std::string& path) {
    link ? link_file(old, path, files) : void(copy_file(*from->open(old), *files.create(path), *runtime));
  };
  return {place, carry, successors_in(home, files)};
}

void carry_side_files(const Table& version, const TableMetadata& moved, const Route& route) {
  std::map<std::string, std::string> origins;
  for (const auto& snapshot : moved.snapshots) {
    const Snapshot* old = version.metadata->snapshots.find(snapshot->id);
    for (const std::string& path : side_files_of(version, {&old, 1}))
      origins.emplace(join_path(parent_of(snapshot->manifest_list), file_name_of(path)), path);
  }
  for (const auto& [path, old] : origins) try {
      // One that is missing stops its stream, and must not keep the rows from being copied.
      if (route.place(old, FileKind::Metadata) != old && version.storage->exists(old)) route.carry(old, path);
    } catch (const Error& error) {
      if (error.kind != AlreadyExists) throw;  // a name is never used for other bytes
    }
}

Mover::Mover(Route route, bool as_first)
    : route_(std::move(route)),
      rewriter_({.edit = [this](ManifestEntry& entry) { return edit(entry.file), true; },
                 .create = route_.create,
                 .as_first = as_first}) {}

std::string Mover::place_of(const std::string& old, FileKind kind) {
  const std::lock_guard lock(mutex_);
  const auto known = places_.find(old);
  return (known != places_.end() ? known : places_.emplace(old, route_.place(old, kind)).first)->second;
}

void Mover::will_carry(const std::string& old, FileKind kind) {
  if (carried_.insert(old).second && place_of(old, kind) != old) to_carry_.emplace_back(old, place_of(old, kind));
}

void Mover::survey(const Table& version) {
  rewriter_.survey(version, [&](const Table& table, const ManifestEntry& entry) {
    const ContentFile& file = entry.file;
    if (!entry.is_live()) return;
    if (file.content != Content::PositionDeletes) return will_carry(file.path, static_cast<FileKind>(file.content));
    const auto [deletes, is_new] = deletes_.try_emplace(file.identity(), &table, file, file.path);
    if (is_new) to_rewrite_.push_back(&deletes->second);
  });
}

void Mover::rewrite_deletes(Deletes& deletes) {
  ContentFile& file = deletes.file;
  PositionsByFile moved;
  for (auto& [target, positions] : delete_calls().read(*deletes.table->storage, file))
    moved.emplace(place_of(target, FileKind::Data), std::move(positions));
  auto [path, output] = route_.create(file.is_vector() ? numbered_path(file.path, *file.content_offset) : file.path,
                                      FileKind::PositionDeletes);
  file = delete_calls().write_like(*deletes.table->metadata, file, moved, std::move(output));
  file.path = path;
}

// An entry for a file that is gone moves too. Some engines' expiry deletes what it names.
void Mover::edit(ContentFile& file) {
  if (const auto deletes = file.content == Content::PositionDeletes ? deletes_.find(file.identity()) : deletes_.end();
      deletes != deletes_.end()) {
    file = deletes->second.file;
    return;
  }
  file.path = place_of(file.path, static_cast<FileKind>(file.content));
  if (file.referenced_data_file) file.referenced_data_file = place_of(*file.referenced_data_file, FileKind::Data);
  std::erase_if(file.stats, [](const ColumnStats& stats) { return stats.id == reserved::kDeleteFilePath; });
}

TableMetadata Mover::move(const Table& version) {
  const auto to_rewrite = std::exchange(to_rewrite_, {});
  parallel_requests(version, to_rewrite.size(), [&](size_t i) { rewrite_deletes(*to_rewrite[i]); });
  TableMetadata metadata = rewriter_.rewrite(version);
  for (auto* all : {&metadata.statistics, &metadata.partition_statistics}) {
    // They only advise.
    std::erase_if(*all, [&](const StatisticsFile& file) { return !version.storage->exists(file.path); });
    for (StatisticsFile& file : *all) {
      will_carry(file.path, FileKind::Statistics);
      file.path = place_of(file.path, FileKind::Statistics);
    }
  }
  const auto to_carry = std::exchange(to_carry_, {});
  parallel_requests(version, to_carry.size(), [&](size_t i) { route_.carry(to_carry[i].first, to_carry[i].second); });
  carry_side_files(version, metadata, route_);
  return metadata;
}

std::vector<std::string> Mover::superseded() const {
  std::vector<std::string> paths = rewriter_.superseded();
  for (const auto& [identity, deletes] : deletes_) paths.push_back(deletes.old_path);
  return paths;
}

}  // namespace bergy
