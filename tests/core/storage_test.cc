#include "bergy/storage.h"

#include <sys/stat.h>

#include <filesystem>

#include "core/refusal.h"
#include "storage/adapters.h"
#include "storage/new_files.h"
#include "storage/paths.h"

namespace bergy {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// "path:size" for each file under `folder`, which is left off.
std::set<std::string> listing(Storage& storage, const std::string& folder) {
  std::set<std::string> files;
  storage.list(folder, [&](const FileInfo& file) {
    return files.insert(fmt::format("{}:{}", file.path.substr(folder.size()), file.size)).second;
  });
  return files;
}

class InFolder : public testing::Test {
 protected:
  ~InFolder() override { std::filesystem::remove_all(root); }
  const std::string root = testing::TempDir() + "bergy-" + system_random()->uuid();
};

// What every storage must do.
class AnyStorage : public InFolder, public testing::WithParamInterface<std::string> {
 protected:
  std::shared_ptr<Storage> storage = GetParam() == "local" ? local_storage() : memory_storage();
};
INSTANTIATE_TEST_SUITE_P(, AnyStorage, testing::Values("local", "memory"), [](const auto& info) { return info.param; });

TEST_P(AnyStorage, ReadsBackAnyRangeOfWhatWasWritten) {
  const std::string path = root + "/a b/é%20/f";
  const auto output = storage->create(path);
  for (const char* part : {"012", "", "345"}) output->write(part);
  output->close();
  storage->sync();
  EXPECT_EQ(storage->read(path), "012345");
  const auto input = storage->open(path);
  std::string range(2, ' ');
  input->read(4, range);
  EXPECT_EQ(range, "45");
  for (const int64_t offset : {5L, -1L, INT64_MAX}) EXPECT_REFUSED(input->read(offset, range), Corrupt, path) << offset;
}

TEST_P(AnyStorage, NamesAMissingFile) {
  storage->write(root + "/d/empty", "");
  EXPECT_TRUE(storage->exists(root + "/d/empty"));
  for (const char* name : {"/none", "/d", "/d/empty/f"}) {
    EXPECT_REFUSED(storage->open(root + name), NotFound, root + name);
    EXPECT_FALSE(storage->exists(root + name));
  }
}

TEST_P(AnyStorage, NeverReplacesAFile) {
  const std::string path = root + "/f";
  const auto race = [&] {
    const auto first = storage->create(path), second = storage->create(path);
    first->close();
    second->close();
  };
  EXPECT_REFUSED(race(), AlreadyExists, path);
  EXPECT_REFUSED(storage->write(path, "new"), AlreadyExists, path);
  EXPECT_EQ(storage->read(path), "");
}

TEST_P(AnyStorage, ListsAFolderAtEveryDepthButNotItsNamesakes) {
  for (const char* name : {"/t/a", "/t/d/e/b", "/t2/c", "/t.txt"}) storage->write(root + name, "xy");
  EXPECT_THAT(listing(*storage, root + "/t"), ElementsAre("/a:2", "/d/e/b:2"));
  EXPECT_THAT(listing(*storage, root + "/t/"), ElementsAre("a:2", "d/e/b:2"));
  EXPECT_THAT(listing(*storage, root + "/none"), IsEmpty());
  int visits = 0;
  storage->list(root, [&](const FileInfo&) { return ++visits < 2; });
  EXPECT_EQ(visits, 2);
}

TEST_P(AnyStorage, RemovingAMissingFileIsNoFailure) {
  for (const char* name : {"/a", "/b"}) storage->write(root + name, "");
  EXPECT_THAT(storage->remove(std::array{root + "/none", root + "/a"}), IsEmpty());
  storage->sync();
  EXPECT_THAT(listing(*storage, root), ElementsAre("/b:0"));
}

TEST_P(AnyStorage, PublishesOnceAndReplacesAtWill) {
  const std::string path = root + "/d/f";
  EXPECT_TRUE(storage->publish(path, "first"));
  EXPECT_FALSE(storage->publish(path, "second"));
  EXPECT_EQ(storage->read(path), "first");
  storage->replace(path, "3rd");
  storage->replace(root + "/e/g", "new");
  EXPECT_EQ(storage->read(path), "3rd");
  EXPECT_THAT(listing(*storage, root), ElementsAre("/d/f:3", "/e/g:3"));
  EXPECT_THAT(storage->folders(root), ElementsAre("d", "e"));
}

TEST_P(AnyStorage, NewFilesGoUnlessReleased) {
  {
    NewFiles files(storage);
    files.write(root + "/kept", "");
    EXPECT_THAT(files.release(), ElementsAre(root + "/kept"));
    files.write(root + "/closed", "");
    files.create(root + "/open")->write("part");
    EXPECT_REFUSED(files.write(root + "/kept", "other"), AlreadyExists, "kept");
  }
  EXPECT_THAT(listing(*storage, root), ElementsAre("/kept:0"));
}

class LocalDisk : public InFolder {
 protected:
  std::shared_ptr<Storage> storage = local_storage();
};

TEST_F(LocalDisk, TakesEachSpellingOfAFileUri) {
  storage->write(root + "/f", "x");
  for (const char* prefix : {"file:", "file://", "file://localhost"}) {
    EXPECT_EQ(storage->read(prefix + root + "/f"), "x");
    EXPECT_THAT(listing(*storage, prefix + root), ElementsAre("/f:1"));
  }
  EXPECT_REFUSED(storage->open("other://bucket" + root + "/f"), Unsupported, "other:// storage");
  EXPECT_REFUSED(storage->open(root + "/f" + '\0'), InvalidInput, "NUL");
}

TEST_F(LocalDisk, SkipsLinksAndPipes) {
  storage->write(root + "/f", "x");
  std::filesystem::create_symlink(root + "/f", root + "/link");
  std::filesystem::create_directory_symlink(root, root + "/loop");
  ASSERT_EQ(mkfifo((root + "/pipe").c_str(), 0600), 0);
  EXPECT_THAT(listing(*storage, root), ElementsAre("/f:1"));
  EXPECT_REFUSED(storage->open(root + "/pipe"), NotFound, "not a file");
}

TEST_F(LocalDisk, RemovesWhatItCanWithItsHadoopChecksum) {
  for (const char* name : {"/f", "/.f.crc", "/d/g"}) storage->write(root + name, "");
  const std::array paths = {root + "/d", "other://bucket" + root + "/d/g", root + "/f"};
  EXPECT_THAT(storage->remove(paths), ElementsAre(testing::Field(&RemoveFailure::path, paths[0]),
                                                  testing::Field(&RemoveFailure::path, paths[1])));
  EXPECT_THAT(listing(*storage, root), ElementsAre("/d/g:0"));
}

TEST_F(LocalDisk, ReplacingAFileDropsItsHadoopChecksum) {
  for (const char* name : {"/f", "/.f.crc"}) storage->write(root + name, "");
  storage->replace(root + "/f", "x");
  EXPECT_THAT(listing(*storage, root), ElementsAre("/f:1"));
}

TEST_F(LocalDisk, AnEmptyFolderIsListedAndCanBeRemoved) {
  std::filesystem::create_directories(root + "/d");
  EXPECT_THAT(storage->folders(root), ElementsAre("d"));
  EXPECT_THAT(storage->remove(std::array{root + "/d"}), IsEmpty());
  EXPECT_THAT(storage->folders(root), IsEmpty());
}

TEST(StoragePaths, SpellingsOfOneFileAgree) {
  for (const char* path : {"/t/a", "file:/t/a", "file:///t//a/", "s3a://bucket/t/./x/../a", "/../t/a"}) {
    EXPECT_EQ(normal_path(path), "/t/a");
    EXPECT_TRUE(is_within(path, "file:/t/")) << path;
  }
  EXPECT_FALSE(is_within("/t2/a", "/t"));
  EXPECT_FALSE(is_within("/t/../u/a", "/t"));
  EXPECT_THAT(split_uri("s3://bucket/a:/b"), testing::FieldsAre("s3", "bucket", "/a:/b"));
  EXPECT_THAT(split_uri("/t/at=10:/b"), testing::FieldsAre("", "", "/t/at=10:/b"));
  EXPECT_EQ(absolute_location("a/../b/"), std::filesystem::current_path() / "b");
}

TEST(StorageAdapters, AMovedTableIsReadFromItsNewPlaceAndNeverChanged) {
  const auto base = memory_storage();
  base->write("/new/f", "moved");
  base->write("/old2/f", "outside");
  const auto moved = relocated_storage(base, "s3://bucket/old/", "/new");
  EXPECT_EQ(moved->read("s3a://bucket/old/f"), "moved");
  EXPECT_EQ(moved->read("/old2/f"), "outside");
  EXPECT_REFUSED(moved->create("/old/g"), Denied, "read-only");
  EXPECT_REFUSED(moved->remove(std::array{std::string("/new/f")}), Denied, "read-only");
}

TEST(StorageAdapters, ARehearsalLeavesNoTrace) {
  const auto base = memory_storage();
  base->write("/t/old", "x");
  const auto rehearsal = rehearsal_storage(base, "/t/data");
  rehearsal->write("/t/new", "y");
  rehearsal->write("/t/data/rows", "z");
  rehearsal->remove(std::array{std::string("/t/old")});
  EXPECT_EQ(rehearsal->read("/t/new"), "y");
  EXPECT_FALSE(rehearsal->exists("/t/data/rows"));
  EXPECT_THAT(listing(*base, "/t"), ElementsAre("/old:1"));
}

}  // namespace
}  // namespace bergy
