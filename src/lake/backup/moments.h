// The record of one finished backup: what it holds, as of one moment.
#pragma once

#include "lake/backup/archive.h"
#include "lake/copy/contents.h"

namespace bergy {

struct BackupMoment {
  struct Entry {
    Name name;
    std::string table_id;
    std::string metadata_file;  // the path under which the archive has it
  };

  std::string id;
  Millis at = 0;
  std::string catalog;
  std::vector<std::string> scope;
  std::map<Namespace, Properties> spaces{};
  std::vector<Entry> tables{};
  std::vector<View> views{};

  std::string file() const { return "moments/" + id + ".jsonl"; }
};

std::vector<std::string> moment_ids(const BackupPlace& place);  // oldest first
BackupMoment read_moment(const BackupPlace& place, const std::string& id);
// Oldest first. One that is damaged is an error, unless it is only to be warned of.
std::vector<BackupMoment> read_moments(const BackupPlace& place, bool only_warn = false);
void write_moment(const BackupPlace& place, const BackupMoment& moment);

// Stores the metadata, unless the archive has just that already. The files that it names must be there.
BackupMoment::Entry store_metadata(Archive& archive, const Name& name, const TableMetadata& metadata,
                                   bool anew = false);
// It reads its files from the archive.
Table stored_table(Archive& archive, const BackupMoment::Entry& entry);

}  // namespace bergy
