#include "maintenance/journal.h"

#include "base/errors.h"
#include "base/text.h"
#include "catalog/layout.h"
#include "maintenance/grace.h"
#include "storage/paths.h"

namespace bergy {
namespace {

std::string journal_path(const TableMetadata& metadata) {
  return join_path(metadata_folder(metadata.location, metadata.properties), "bergy-expiry.journal");
}

// The paths follow, and each ends in a zero byte, so that a journal which was cut short names no wrong file.
std::string header_of(const TableMetadata& metadata) {
  return fmt::format("bergy expiry journal 1 of {} at {}", metadata.uuid, metadata.location) + '\0';
}

// Without a journal the files can still be deleted, and on a full disk they must be.
bool write_journal(const Table& table, const FileList& files) {
  try {
    const auto file = table.storage->create(journal_path(*table.metadata));
    std::string buffer = header_of(*table.metadata);
    for (size_t i = 0; i < files.size(); ++i) {
      buffer.append(files[i].path) += '\0';
      if (buffer.size() > 1 << 20 || i + 1 == files.size()) file->write(std::exchange(buffer, {}));
    }
    file->close();
    return true;
  } catch (const Error& error) {
    return error.kind != AlreadyExists;  // that one is another expiry's; a part of ours may be there
  }
}

}  // namespace

Deletion delete_with_journal(const Table& table, const FileList& files, int concurrency) {
  const bool own = table.catalog && !files.empty() && write_journal(table, files);
  Deletion deletion = delete_files(table, files, concurrency);
  if (own && deletion.failures.empty()) table.storage->remove(std::vector{journal_path(*table.metadata)});
  return deletion;
}

std::vector<RemoveFailure> finish_journal(const Table& table, int concurrency) {
  const std::vector<std::string> path = {journal_path(*table.metadata)};
  std::string text;
  try {
    text = table.storage->read(path[0]);
  } catch (const Error& error) {
    if (error.kind == NotFound || error.kind == Denied)
      return {};  // S3 denies a missing file to a role that may not list
    throw;
  }
  // Loaded after the journal was read, so it has the commit that came before the journal.
  const Table now = table.refreshed();
  FileList files;
  if (const std::string header = header_of(*now.metadata); text.starts_with(header)) {
    Reach needed;
    needed.add_table(now);
    add_held(needed, now);
    for (size_t at = header.size(), end = 0; (end = text.find('\0', at)) != std::string::npos; at = end + 1) {
      // Any size but 0 spares a look at the file.
      if (const std::string file = text.substr(at, end - at); !needed.contains(file))
        files.push_back({.path = file, .size = 1});
    }
  }
  if (!files.empty()) {
    table.runtime->note(fmt::format("an earlier expiry has not finished deleting its {}; what is left of them goes now",
                                    counted(std::ssize(files), "file")));
  }
  auto failures = delete_files(table, files, concurrency).failures;
  if (failures.empty()) table.storage->remove(path);
  return failures;
}

}  // namespace bergy
