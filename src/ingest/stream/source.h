// What a stream reads from: a folder, a database or a topic.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bergy/util/json.h"
#include "ingest/fitting.h"

namespace bergy::stream {

class Delivery;

// The arguments of `bergy ingest` that sources need.
struct SourceRequest {
  std::string address;  // may hold a password
  Namespace space;      // of the tables to fill
  std::string table;    // empty for a database, whose tables keep their names
  bool once = false;
  bool dry_run = false;  // the source must not change anything
  bool afresh = false;   // what the source keeps for this stream, such as a slot, is to be made anew
  bool keeps_rejects = false;
  bool skips_missing = false;  // goes on without what the source has dropped, and the table lacks
  TableLayout layout{};
  InputOptions input{};
  InputContext context{};

  // For a folder.
  std::optional<Millis> settle{};

  // For PostgreSQL.
  std::vector<std::string> tables{};
  bool release = false;  // only remove what the source keeps for this stream

  // For Kafka.
  std::optional<std::string> envelope{};
  std::optional<std::string> kafka_config{};  // a file
};

inline constexpr const char* kAfreshHint =
    "to replace the rows by all that the source has now, run the same command once with --afresh";

// For each table, how far it has been filled. Null if nothing has been read into it.
using Positions = std::map<Name, Json>;

// How much the source has that is not committed.
struct Lag {
  int64_t amount = 0;
  std::string_view unit;                   // "file", "record" or "byte"
  std::optional<int64_t> changed_files{};  // since they were loaded; no commit will take those
};

// Any function may throw Unavailable to say that the source is away. The loop then waits, and calls seek().
class Source {
 public:
  virtual ~Source() = default;

  // The name under which the tables keep its position, and those tables. Neither asks the source.
  virtual std::string name() const = 0;
  virtual std::vector<Name> tables() const = 0;

  // Forgets what was read and not committed, and goes on after these positions. Comes first, and again after a failed
  // commit, a rollback, or a commit of another process. Throws if the source no longer has all that follows them.
  virtual void seek(const Positions& positions) = 0;

  // Hands over what follows, and then sets the delivery's position. It returns soon after the delivery is due, but
  // never within a transaction of the source. True if it has caught up; with `once`, with what there was at the start.
  virtual bool read(Delivery& delivery) = 0;

  // The last delivery is committed.
  virtual void acknowledge() = 0;

  // Valid after seek(). Must be quick.
  virtual Lag lag() = 0;
};

// The table of a module that holds a source.
struct SourceModule {
  std::unique_ptr<Source> (*open)(const SourceRequest& request);
};

}  // namespace bergy::stream
