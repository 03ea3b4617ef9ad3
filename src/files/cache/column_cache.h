// The decoded columns that a session keeps for its later queries. The unit is a chunk: one column of one row group.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

namespace bergy {

struct KeptChunk;

// Safe to use from several threads. Its time is the number of the statement.
class ColumnCache {
 public:
  // Together with the process's other caches it holds at most a quarter of the limit, and together with its own query
  // engine at most half.
  explicit ColumnCache(int64_t memory_limit) : memory_limit_(memory_limit) {}
  ~ColumnCache() { release(held_); }

  void end_statement();
  // Takes the chunks of a cache whose session goes on with this one, which must be new.
  void inherit(ColumnCache& other);
  // The engine has taken this much more memory, or less. The cache gives way at once.
  void count_engine(int64_t bytes);
  // With the room that is reserved.
  int64_t bytes() const { return held_; }

  // Drops the chunks that have not been used since the last call.
  void drop_idle();
  // An erasure gives a table a new UUID. Then all chunks go, since its clones' may hold the erased rows too.
  void note_table(const std::string& id, const std::string& uuid);

  // Null if it is not kept.
  std::shared_ptr<const KeptChunk> find(const std::string& name);
  // When the chunk was last decoded to its end, if that was in an earlier statement. So it does not count that an
  // UPDATE reads a file twice to replace it.
  std::optional<int64_t> last_decoded(const std::string& name);
  void note_decoded(const std::string& name);

  // The statement scans this column more than once.
  using Column = std::pair<std::string, int>;  // the ids of its table and its field
  void expect_reread(const Column& column);
  bool will_reread(const Column& column);

  // Makes room only at the cost of chunks that have not been used since before `unused_since`. So a series of queries
  // that needs more than fits keeps a part of it, instead of pushing out each chunk just before its turn.
  bool reserve(int64_t bytes, int64_t unused_since);
  void release(int64_t bytes);
  // Takes over `bytes` of reserved room.
  void keep(const std::string& name, std::shared_ptr<const KeptChunk> chunk, int64_t bytes);
  void forget(const std::string& name);

 private:
  struct Entry {
    std::string name;
    std::shared_ptr<const KeptChunk> chunk;
    int64_t bytes;
    int64_t last_used;
    bool is_idle = false;
  };
  using Entries = std::list<Entry>;

  int64_t allowance() const;
  void evict(Entries::iterator entry);
  // From the longest unused on. It also hands their memory back to the system, which is slow.
  void evict_while(const std::function<bool()>& is_needed);

  int64_t memory_limit_;
  std::atomic<int64_t> held_ = 0, engine_ = 0;
  std::mutex mutex_;
  int64_t statement_ = 1;
  Entries entries_;  // the longest unused first
  std::unordered_map<std::string_view, Entries::iterator> by_name_;
  std::unordered_map<size_t, int64_t> decoded_;  // by the hash of the name
  std::set<Column> rereads_;
  std::unordered_map<std::string, std::string> uuids_;  // by the id of the table
};

}  // namespace bergy
