#include "support/table_fixture.h"

#include <algorithm>

namespace bergy::tiny {

std::string error_of(const std::function<void()>& work, ErrorKind kind) {
  try {
    work();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind, kind) << error.message;
    return error.message + "\n" + error.hint;
  }
  ADD_FAILURE() << "nothing was thrown";
  return "";
}

Records with_ids(const Ids& ids, int64_t part) {
  Records records;
  for (const int64_t id : ids) records.push_back({id, part});
  return records;
}

Paths files_under(Storage& storage, const std::string& folder) {
  Paths paths;
  storage.list(folder, [&](const FileInfo& file) { return paths.insert(file.path).second; });
  return paths;
}

TableFixture::TableFixture() {
  runtime->listener = [this](Severity, const std::string& text) { messages.push_back(text); };
  create();
}

void TableFixture::TearDown() { check_snapshots(); }

void TableFixture::check_snapshots() {
  *hooks = {};
  if (!catalog || !catalog->type_of(name) || damaged_) return;
  for (const SnapshotId id : snapshot_ids()) EXPECT_EQ(rows(id), first_read_.at(id)) << "snapshot " << id;
}

void TableFixture::create(Properties properties) {
  check_snapshots();
  messages.clear();
  disk = memory_storage(clock);
  catalog = metastore_catalog(hooked(memory_metastore(), hooks), hooked(disk, hooks), "/w", runtime);
  catalog->create_namespace(name.space, {});
  const Table staged = catalog->stage(name);
  commit(staged, std::array{define_table(staged, {.columns = columns(), .properties = std::move(properties)}),
                            repartition({}, definition().partitioning)});
}

Table TableFixture::load() {
  Table table = catalog->load(name);
  loaded_.push_back(table.metadata);
  Table unwatched = detached(table);
  unwatched.storage = disk;
  for (const auto& snapshot : table.metadata->snapshots) {
    if (!damaged_ && !first_read_.contains(snapshot->id))
      first_read_[snapshot->id] = read_records(unwatched, snapshot.get());
  }
  return table;
}

const Snapshot& TableFixture::head(const std::string& ref) {
  return *metadata().snapshots.find(metadata().refs.at(ref).snapshot_id);
}

std::vector<SnapshotId> TableFixture::snapshot_ids() {
  std::vector<SnapshotId> all;
  for (const auto& snapshot : metadata().snapshots) all.push_back(snapshot->id);
  return all;
}

SnapshotId TableFixture::perform(const std::function<Change(Writer&)>& plan, const Target& target) {
  clock->sleep(1000);
  Writer writer(load(), target);
  writer.commit(plan(writer));
  return snapshot_ids().back();
}

SnapshotId TableFixture::append(const Records& records, const Target& target) {
  return perform([&](Writer& writer) { return writer.append(records); }, target);
}

SnapshotId TableFixture::remove(const Where& where, Mode mode, const Target& target) {
  return perform([&](Writer& writer) { return writer.modify({where, mode}); }, target);
}

SnapshotId TableFixture::upsert(const Records& records, std::optional<int> global_spec) {
  return perform([&](Writer& writer) { return writer.upsert(records, global_spec); });
}

SnapshotId TableFixture::compact(const Where& where) {
  return perform([&](Writer& writer) { return writer.compact(where); });
}

void TableFixture::put_ref(const std::string& ref, RefType type, std::optional<SnapshotId> id, Retention retention) {
  run(edit_ref({RefEdit::CreateOrReplace, type, ref, id, retention}));
}

Records TableFixture::rows(const Version& version) {
  const Table table = load();
  return read_records(table, resolve_version(table, version).snapshot);
}

Ids TableFixture::ids(const Version& version) {
  Ids found;
  for (const Record& record : rows(version)) found.push_back(record.id);
  return found;
}

std::vector<ManifestEntry> TableFixture::entries() {
  const auto all = [](const auto&) { return true; };
  return read_live_entries(load(), head(), kAllStats, all, all);
}

void TableFixture::lose(const std::string& path) {
  damaged_ = true;
  disk->remove({&path, 1});
}

void TableFixture::before_next_swap(std::function<void()> rival) {
  hooks->swap = [rival = std::move(rival)](const Hooks::Swap& real, const std::string&) mutable {
    if (rival) std::exchange(rival, nullptr)();
    return real();
  };
}

}  // namespace bergy::tiny
