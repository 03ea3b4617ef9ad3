// What a table's metadata says about its clones, and about the table that it is a copy of.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <set>
#include "bergy/metadata.h"

namespace bergy {

// The start of the table's UUID. Rewriting its history changes only the rest, which stops the writers that are under
// way.
std::string table_id(const TableMetadata& metadata);
std::string next_uuid(const TableMetadata& metadata, Random& random);
// The property that says when the history was last rewritten, in milliseconds.
inline constexpr const char* kRewrittenAtKey = "bergy.rewritten-at-ms";

// A tag on the source that keeps a clone's files, and a property of the same name that says where the clone lives.
struct Pin {
  std::string clone_id;
  std::string clone_name;       // when it was made
  std::string metadata_folder;  // empty if the record cannot be read

  std::string name() const;
  std::string record() const;
};
inline constexpr std::string_view kPinPrefix = "bergy-pin-";
std::vector<Pin> pins_of(const TableMetadata& metadata);
// Nullopt unless the ref is a pin.
std::optional<Pin> pin_named(const TableMetadata& metadata, std::string_view ref);

// Of a clone, or of a table that was restored.
struct Provenance {
  std::string source_id;
  std::vector<std::string> source_name;  // when the copy was made
  bool shares_files = false;
  std::vector<std::string> earlier_ids{};  // of the tables that the source is a copy of
  std::vector<std::string> former_ids{};   // that it had itself, before it was restored under the same name
};
// The table's own id follows, so that the property means nothing to a table which has merely copied it.
inline constexpr std::string_view kProvenancePrefix = "bergy.copy.";
std::optional<Provenance> provenance_of(const TableMetadata& metadata);
// Also sets gc.enabled, so that no other engine deletes a shared file.
void set_provenance(TableMetadata& metadata, const Provenance& provenance);
bool shares_files(const TableMetadata& metadata);
// The table's id and its former ones; and the ids of all tables that it is a copy of, however remotely.
std::set<std::string> ids_of(const TableMetadata& metadata);
std::vector<std::string> ancestors_of(const TableMetadata& metadata);

// By gc.enabled. bergy deletes only in a table's own folders, so for a clone it does not go by that.
bool may_delete_files(const TableMetadata& metadata);

}  // namespace bergy
