// Every kind of write to a table of tiny rows, planned as an engine would plan it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "commit/change.h"
#include "support/records.h"

namespace bergy::tiny {

enum class Mode { CopyOnWrite, MergeOnRead };
enum class Isolation { Serializable, Snapshot };

// A DELETE or, with `update`, an UPDATE.
struct Dml {
  Where where;
  Mode mode = Mode::CopyOnWrite;
  Isolation isolation = Isolation::Serializable;
  std::function<Record(Record)> update;
};

// Reads the table as it was given, so whatever is committed between planning a change and commit() is a rival.
class Writer {
 public:
  explicit Writer(Table base, Target target = {});

  Change append(const Records& records);
  // Empty if no row matches.
  Change modify(const Dml& dml);
  Change overwrite(const Where& where, const Records& records, Isolation isolation = Isolation::Serializable);
  Change replace_partitions(const Records& records, Isolation isolation = Isolation::Serializable);
  // By id: within each row's partition, or with `global_spec`, which is unpartitioned, everywhere. The last row wins.
  Change upsert(const Records& records, std::optional<int> global_spec = {});
  // Rewrites the files that may hold such rows, under the current spec.
  Change compact(const Where& where = {});

  // One for each partition.
  std::vector<ContentFile> data_files(const Records& records);
  ContentFile equality_deletes(const Records& keys, int spec_id);

  Table commit(Change change, ConflictCheck check = find_conflict);

  Table table;
  Target target;
  NewFiles files;
  Records matched;  // by the last modify(), sorted

 private:
  struct Deleted {
    ContentFile file;
    Positions positions;
  };

  ContentFile store(ContentFile file, std::string_view bytes);
  std::vector<Records> by_partition(const Records& records, int spec_id) const;
  ContentFile data_file(const Records& records);
  std::vector<ContentFile> position_deletes(const std::vector<Deleted>& deleted);
  std::vector<ContentFile> vectors(const std::vector<Deleted>& deleted);
  Change replace(Region region, const Records& records, Isolation isolation);
};

}  // namespace bergy::tiny
