// A list of the files that are being deleted, in the table's metadata folder, so that a later run can finish if this
// one is cut short.
#pragma once

#include <optional>
#include <string>

#include "maintenance/gc/file_list.h"

namespace bergy {

class DeletionJournal {
 public:
  static DeletionJournal of_expiry(const Table& table);
  static DeletionJournal of_purge(const Table& table);

  // False if there is one already. A journal that cannot be written is no error: on a full disk, files must still go.
  bool write(const FileList& files) const;
  // Nullopt if there is no journal, and empty if it is another table's. A file that it names may be needed again by
  // now, so check before deleting it.
  std::optional<FileList> read() const;
  void remove() const;

  const std::string& path() const { return path_; }

 private:
  DeletionJournal(const Table& table, std::string_view file_name);

  std::shared_ptr<Storage> storage_;
  std::string path_, header_;
};

}  // namespace bergy
