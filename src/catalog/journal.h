// The journal of a SQL catalog: each change of what a name points to, whichever engine made it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "catalog/author.h"

namespace bergy {

// A change of one row of the catalog.
struct Move {
  enum Subject { OfTable, OfView, OfNamespace };
  // A name and its metadata file. For a namespace, which is only its properties: a key and its value.
  struct Side {
    Name name;
    std::string value;
    bool operator==(const Side&) const = default;
  };

  Subject subject = OfTable;
  std::optional<Side> before, after;  // a creation has no `before`, and a drop no `after`

  const Name& name() const { return (after ? after : before)->name; }
};

// The property without which a namespace that has no other would not exist.
inline constexpr const char* kExistsKey = "exists";

struct JournalEntry : Move {
  enum Trim {
    Whole,
    Partial,  // other entries of its operation have been removed
    Edge,     // what came before it is not known
  };

  int64_t sequence = 0;  // 0 for an entry that was worked out from a table's metadata
  Millis at = 0;
  std::string operation_id;
  std::string stamp;  // as JSON; empty if another engine made it. Only one entry of a commit has it whole.
  Trim trim = Whole;
};

// Entries come newest first. Safe to use from several threads.
class Journal {
 public:
  virtual ~Journal() = default;

  // Since when it has every change: 0 if the catalog was empty then, and nullopt if none is kept.
  virtual std::optional<Millis> start() = 0;
  // Starts to keep one. SQLite does so by itself at the first write.
  virtual void keep() = 0;

  // The rest need a journal that has started.

  // The entries after the last one that was made by that time.
  virtual std::vector<JournalEntry> since(Millis time) = 0;
  virtual std::vector<JournalEntry> from(int64_t sequence) = 0;
  // The `count` entries before that sequence number, and all others of their operations.
  virtual std::vector<JournalEntry> page(int64_t before, int count) = 0;
  virtual std::vector<JournalEntry> of_operation(const std::string& id) = 0;
  // Removes the entries that are `gone`. Of each run of one table's entries, oldest first, it removes all but the last,
  // which becomes an Edge.
  virtual void trim(std::span<const std::vector<JournalEntry>> runs, std::span<const JournalEntry> gone) = 0;
  // Gives each metadata file that an entry names the path that `moved` returns for it.
  virtual void relocate(const std::function<std::string(const std::string&)>& moved) = 0;

  // The rows of the catalog at one moment, each as its creation. This needs no journal.
  virtual std::vector<Move> rows() = 0;
};

// Changes of any kind to several entries of a catalog. The moves are made first, in their order.
struct Rearrangement {
  std::vector<Move> moves;
  std::vector<std::pair<Table, TableMetadata>> tables;  // each under its name after the moves, with its next metadata
  std::vector<std::pair<View, ViewMetadata>> views;
};

}  // namespace bergy
