// What a stream has done since its process started, for people and for Prometheus.
#pragma once

#include <map>
#include <string>

#include "bergy/rows.h"
#include "ingest/stream/source.h"

namespace bergy::stream {

struct Progress {
  struct OfTable {
    RowsWritten rows;
    std::optional<SnapshotId> snapshot_id;  // of the last commit
    int64_t rejected = 0;
  };

  std::string stream;
  std::map<Name, OfTable> tables;
  int64_t records = 0;  // read, whether committed or not
  int64_t commits = 0, rejected = 0;
  Lag lag;
  bool is_away = false;
  std::optional<Millis> last_commit, last_caught_up;
};

// "read 1,204 records, 3 commits, 12 files behind".
std::string status_line(const Progress& progress);
// In Prometheus's text format.
std::string metrics_text(const Progress& progress);
// "12 files", "1.2 MB".
std::string describe(const Lag& lag);

}  // namespace bergy::stream
