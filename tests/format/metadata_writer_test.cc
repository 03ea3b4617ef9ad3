#include "format/metadata_writer.h"

#include <gmock/gmock.h>

#include "bergy/error.h"
#include "bergy/runtime.h"
#include "format/metadata_json.h"
#include "support/samples.h"

namespace bergy {
namespace {

// Each change of the history, and of the version that it is written in.
void change_at_random(TableMetadata& metadata, Random& random, SnapshotId fresh) {
  const auto choice = random.next() % 8;
  if (choice == 0) metadata.format_version = 1 + static_cast<int>(random.next() % 3);
  if (choice > 2) metadata.snapshots.add(std::make_shared<const Snapshot>(Snapshot{.id = fresh, .manifest_list = "l"}));
  if (choice != 1 && choice != 2) return;
  Snapshots kept;
  for (const auto& snapshot : metadata.snapshots) {
    Snapshot moved = *snapshot;
    moved.manifest_list += "/moved";
    if (random.next() % 4 != 0) {
      kept.add(snapshot);
    } else if (choice == 2) {
      kept.add(std::make_shared<const Snapshot>(moved));
    }
  }
  metadata.snapshots = kept;
}

TEST(MetadataWriter, GivesWhatAFreshOneDoes) {
  const auto random = seeded_random(1);
  TableMetadata metadata = parse_table_metadata(kFullMetadata);
  const MetadataWriter writer;
  for (SnapshotId id = 1000; id < 1400; ++id) {
    change_at_random(metadata, *random, id);
    ASSERT_EQ(writer.serialize(metadata), serialize(metadata)) << "at step " << id;
  }
}

TEST(ParseMetadata, GivesWhatTheWholeTreeDoes) {
  const TableMetadata streamed = parse_table_metadata(kFullMetadata);
  EXPECT_FALSE(streamed.snapshots.empty());
  EXPECT_EQ(serialize(streamed), serialize(table_metadata_from_json(Json::parse(kFullMetadata))));
}

TEST(ParseMetadata, RefusesANewerVersionBeforeItsSnapshots) {
  EXPECT_THAT([] { parse_table_metadata(R"({"snapshots": [{"root": "r"}], "format-version": 4})"); },
              testing::Throws<Error>(testing::Field(&Error::kind, ErrorKind::Unsupported)));
}

}  // namespace
}  // namespace bergy
