// Who is changing a catalog, and as part of which operation.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "bergy/catalog.h"

namespace bergy {

// The key under which a snapshot's summary has its label.
inline constexpr const char* kLabelKey = "bergy.label";

// What bergy records of an operation of its own.
struct Stamp {
  std::string who, label;
  std::string statement;            // without its literals
  std::string kind;                 // "undo", "rewind", "undrop", "stream" or "upkeep"; else empty
  std::vector<std::string> undoes;  // ids of operations

  bool is_of_stream() const { return kind == "stream" || kind == "upkeep"; }

  std::string json() const;
  // Empty if the text is not a stamp that this version knows.
  static Stamp parse(std::string_view json);
};

struct Identity {
  std::string user, host;
};
// Nullopt if BERGY_RECORD_USER is false.
std::optional<Identity> own_identity();
// "user@host", or empty.
std::string own_name();

// Throws InvalidInput for a label that is too long, or is not one line of text.
void check_label(const std::string& label);

// Where no journal gives an operation its id, the metadata file that it wrote or dropped does.
std::string operation_id_of(const std::string& uuid, std::string_view metadata_location);
// The name for a new metadata file that is one of several of an operation, and so says its id itself.
std::string with_operation_id(const std::string& metadata_location, uint64_t bits);
std::optional<std::string> operation_id_in(std::string_view metadata_location);
std::string operation_id_of_drop(std::string_view metadata_location);

// Each connection to a catalog has one. Safe to use from several threads.
class Author {
 public:
  // Until end(), all changes are one operation. Outside those calls, each change is one.
  void begin(std::string statement, std::optional<std::string> label);
  // Gives the open operation its kind, and names those that it takes back.
  void declare(std::string kind, std::vector<std::string> undoes);

  struct Made {
    std::string operation_id;   // empty if it is not known
    std::optional<Name> table;  // where to look for it, if no journal has it
  };
  // The operations that were made since begin().
  std::vector<Made> end();
  bool is_open() const;

  // For a server: its clients' changes are not those of the user who runs it.
  void stand_for_clients();

  std::string label() const;
  // For a journal: the id and the stamp to record with a change.
  std::pair<std::string, Stamp> stamp(Random& random);
  // Notes a change that has landed. Once a journal has given an id, no other counts.
  void made(Made operation);

 private:
  mutable std::mutex mutex_;
  std::optional<Stamp> open_;
  std::string id_;  // of the open operation, once it has one
  std::vector<Made> made_;
  bool for_clients_ = false;
};

}  // namespace bergy
