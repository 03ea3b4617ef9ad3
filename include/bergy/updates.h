// The REST protocol's requirements and updates: the only way that metadata changes, in every catalog.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "bergy/metadata.h"

namespace bergy {

// clang-format off
struct AssertCreate {};
struct AssertTableUuid { std::string uuid; };
struct AssertRef { std::string ref; std::optional<SnapshotId> snapshot_id; };  // no id: the ref must not exist
struct AssertLastColumnId { int id; };
struct AssertCurrentSchemaId { int id; };
struct AssertLastPartitionId { int id; };
struct AssertDefaultSpecId { int id; };
struct AssertDefaultSortOrderId { int id; };

// In the three Set... updates with an id, -1 stands for the one that was added last in the same commit.
struct AssignUuid { std::string uuid; };
struct UpgradeFormatVersion { int version; };
struct AddSchema { Schema schema; };
struct SetCurrentSchema { int id = -1; };
struct RemoveSchemas { std::vector<int> ids; };
struct AddSpec { PartitionSpec spec; };
struct SetDefaultSpec { int id = -1; };
struct RemoveSpecs { std::vector<int> ids; };
struct AddSortOrder { SortOrder order; };
struct SetDefaultSortOrder { int id = -1; };
struct AddSnapshot { std::shared_ptr<const Snapshot> snapshot; };
struct RemoveSnapshots { std::vector<SnapshotId> ids; };
struct SetRef { std::string name; SnapshotRef ref; };
struct RemoveRef { std::string name; };
struct SetLocation { std::string location; };
struct SetProperties { Properties updates; };
struct RemoveProperties { std::vector<std::string> keys; };
struct SetStatistics { StatisticsFile file; };
struct RemoveStatistics { SnapshotId snapshot_id; };
struct SetPartitionStatistics { StatisticsFile file; };
struct RemovePartitionStatistics { SnapshotId snapshot_id; };
// clang-format on

using Requirement = std::variant<AssertCreate, AssertTableUuid, AssertRef, AssertLastColumnId, AssertCurrentSchemaId,
                                 AssertLastPartitionId, AssertDefaultSpecId, AssertDefaultSortOrderId>;

using Update = std::variant<AssignUuid, UpgradeFormatVersion, AddSchema, SetCurrentSchema, RemoveSchemas, AddSpec,
                            SetDefaultSpec, RemoveSpecs, AddSortOrder, SetDefaultSortOrder, AddSnapshot,
                            RemoveSnapshots, SetRef, RemoveRef, SetLocation, SetProperties, RemoveProperties,
                            SetStatistics, RemoveStatistics, SetPartitionStatistics, RemovePartitionStatistics>;

struct Commit {
  std::vector<Requirement> requirements;
  std::vector<Update> updates;
};

// The metadata of a table that does not exist yet: the base of a commit that creates it.
TableMetadata empty_metadata();

// Pure. Throws Conflict if a requirement does not hold or an update was made for an older state, and InvalidInput if
// the result would be no valid table.
TableMetadata apply(const TableMetadata& base, const Commit& commit, Millis now);

}  // namespace bergy
