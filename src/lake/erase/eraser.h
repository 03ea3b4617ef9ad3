// Takes the rows that match a condition out of the files of one table's history, and out of all that describes them.
#pragma once

#include <set>
#include <span>

#include "lake/copy/rewriter.h"
#include "lake/erase/condition.h"

namespace bergy {

// What tables that share files decide together: they lose the same rows of each, and all let go of it.
struct Matches {
  std::map<std::string, Positions> rows;  // by their data file
  std::set<std::string> delete_files;     // that are replaced
};

// A file that a manifest names, and what becomes of it.
struct TracedFile {
  const Table* table = nullptr;
  ContentFile file;  // without its statistics, unless it holds position deletes
  int64_t sequence_number = 0;
  bool is_live = false;  // in some snapshot. Else only entries that delete it are left.
  bool may_match = false, has_bounds = false;
  bool is_searched = false, is_planned = false, is_written = false;
  bool changes = false;
  Positions rows{};                   // of equality deletes: at first those that match, and then those to take out
  std::optional<ContentFile> next{};  // nullopt if nothing is left of it
};

// Search, plan and rewrite, in that order, and again for what has been committed since.
class Eraser {
 public:
  Eraser(const Condition& condition, std::vector<Reading> readings, Matches& matches, CreateSuccessor create);
  Eraser(const Eraser&) = delete;
  Eraser& operator=(const Eraser&) = delete;

  void search(std::span<const Table> versions);
  // For files that no manifest names: which of them hold a matching row, or cannot be read.
  std::vector<bool> search_loose(const Table& table, const std::vector<ContentFile>& files) const;
  bool has_columns(const std::vector<Field>& stored) const;

  struct Plan {
    int64_t rows = 0;  // in files, so one that has been copied counts for each copy
    int64_t data_files = 0, delete_files = 0;
    int64_t entries = 0;  // of files that are gone, whose bounds or partition may tell of such a row

    bool empty() const { return data_files + delete_files + entries == 0; }
  };
  // Comes after the search of all tables that may share files with this one.
  Plan plan();
  TableMetadata rewrite(const Table& version);

  // The files that have been replaced or left out.
  std::vector<std::string> superseded() const;
  // Adds the data files that are now known to have no matching row.
  void add_cleared(std::set<std::string>& paths) const;

 private:
  std::map<size_t, Positions> find(const std::vector<const TracedFile*>& files,
                                   std::vector<char>* unreadable = nullptr) const;
  bool is_in_lost_partition(const TracedFile& traced) const;
  bool names_erased_file(const TracedFile& deletes) const;
  void plan_vectors();
  void rewrite_rows(TracedFile& traced, const Positions& gone) const;
  void rewrite_positions(TracedFile& traced) const;
  bool edit(ManifestEntry& entry) const;

  const Condition& condition_;
  std::vector<Reading> readings_;
  Matches& matches_;
  CreateSuccessor create_;
  Rewriter rewriter_;
  std::map<std::string, TracedFile> files_;  // by identity
  // By partition_key(): those with rows that go, and those with rows that stay.
  std::set<std::string> losing_, surviving_;
};

}  // namespace bergy
