// The retry loop, when rivals come first, replies get lost and writes fail.
#include "catalog/landing.h"
#include "maintenance/gc/expire.h"
#include "maintenance/gc/orphans.h"
#include "support/table_fixture.h"

namespace bergy::tiny {
namespace {

using Swap = Hooks::Swap;

// Stands between the retry loop and a catalog, as a network does.
class Relay final : public Catalog {
 public:
  using Send = std::function<CommitOutcome(const Table&, const Commit&)>;
  Relay(std::shared_ptr<Catalog> base, Send send) : base_(std::move(base)), send_(std::move(send)) {}

  CommitOutcome commit(const Table& base, const Commit& commit) override { return send_(base, commit); }
  Table load(const Name& name) override { return base_->load(name); }

  std::vector<Namespace> namespaces() override { return {}; }
  std::optional<Properties> namespace_properties(const Namespace&) override { unused(); }
  void create_namespace(const Namespace&, const Properties&) override { unused(); }
  void drop_namespace(const Namespace&) override { unused(); }
  std::vector<std::string> list(const Namespace&, EntryType) override { unused(); }
  std::optional<EntryType> type_of(const Name&) override { unused(); }
  void rename(const Name&, const Name&) override { unused(); }
  void drop(const Name&) override { unused(); }
  Table stage(const Name&) override { unused(); }
  Table register_table(const Name&, const std::string&) override { unused(); }
  View load_view(const Name&) override { unused(); }
  void put_view(const Name&, const ViewVersion&, const Properties&, bool) override { unused(); }

 private:
  [[noreturn]] static void unused() { fail(Unsupported, "a relay only loads and commits"); }

  std::shared_ptr<Catalog> base_;
  Send send_;
};

class CommitOutcomes : public TableFixture {
 protected:
  Table relayed(Relay::Send send) {
    Table table = load();
    table.catalog = std::make_shared<Relay>(catalog, std::move(send));
    return table;
  }

  void lose_replies() {
    hooks->swap = [](const Swap& real, const std::string&) -> bool {
      real();
      fail(CommitUnknown, "the connection was reset");
    };
  }
};

TEST_F(CommitOutcomes, ALostReplyIsFoundOutAndNoFileIsDeleted) {
  lose_replies();
  hooks->before = [](Call call, const std::string& path) { EXPECT_NE(call, Call::Remove) << path; };
  append_ids({1, 2, 3});
  remove(id_is(2));
  compact();
  put_ref("tag", RefType::Tag);
  EXPECT_EQ(ids("tag"), (Ids{1, 3}));
  EXPECT_THAT(snapshot_ids(), SizeIs(3));
}

TEST_F(CommitOutcomes, ALostReplyToCreatingATableWithRowsIsFoundOut) {
  lose_replies();
  const Table staged = catalog->stage({{"db"}, "new"});
  const Step define = define_table(staged, definition());
  Writer writer(commit(detached(staged), define));
  const Table table = commit(staged, std::array{define, write(writer.append(with_ids({1})))}, &writer.files);
  EXPECT_EQ(read_records(table.refreshed(), table.metadata->head()), with_ids({1}));
}

TEST_F(CommitOutcomes, ARequestThatIsRefusedByItsOwnFirstCopyHasLanded) {
  hooks->swap = [](const Swap& real, const std::string&) {
    real();
    return real();
  };
  append_ids({1});
  *hooks = {};
  Writer writer(relayed([&](const Table& base, const Commit& commit) {
    catalog->commit(base, commit);
    return after_refusal(base, commit, "409");
  }));
  writer.commit(writer.append(with_ids({2})));
  EXPECT_EQ(ids(), (Ids{1, 2}));
  EXPECT_THAT(snapshot_ids(), SizeIs(2));
}

TEST_F(CommitOutcomes, AFirstCopyThatHasExpiredSinceIsKnownByItsChild) {
  {
    Writer writer(relayed([&](const Table& base, const Commit& commit) {
      catalog->commit(base, commit);
      append_ids({2});
      expire_snapshots(load(), {.older_than = clock->now()});
      return after_refusal(base, commit, "409");
    }));
    writer.commit(writer.append(with_ids({1})));
  }
  EXPECT_EQ(ids(), (Ids{1, 2}));
}

class RefusedAfterItLanded : public CommitOutcomes {
 protected:
  void append_while(const std::function<void()>& meanwhile) {
    Writer writer(relayed([&](const Table& base, const Commit& commit) {
      catalog->commit(base, commit);
      meanwhile();
      return after_refusal(base, commit, "409");
    }));
    writer.commit(writer.append(with_ids({1})));
  }
  void bury() {
    append_ids({2});
    append_ids({3});
    expire_snapshots(load(), {.older_than = clock->now() + kDay, .grace_period = 0});
  }
};

TEST_F(RefusedAfterItLanded, EarlierMetadataShowsWhatHasExpiredWithItsChild) {
  append_while([&] { bury(); });
  EXPECT_EQ(ids(), (Ids{1, 2, 3}));
}

TEST_F(RefusedAfterItLanded, WithoutThatTheOutcomeIsUnknownAndTheFilesStay) {
  create({{"write.metadata.previous-versions-max", "1"}});
  EXPECT_ERROR(append_while([&] { bury(); }), CommitUnknown, "no longer shows");
  EXPECT_EQ(ids(), (Ids{1, 2, 3}));
}

TEST_F(RefusedAfterItLanded, AfterARenameTheOutcomeIsUnknownAndTheFilesStay) {
  const Name other = {{"db"}, "other"};
  EXPECT_ERROR(append_while([&] { catalog->rename(name, other); }), CommitUnknown, "no table db.t");
  catalog->rename(other, name);
  EXPECT_EQ(ids(), Ids{1});
}

TEST_F(CommitOutcomes, ARivalWithItsSequenceNumberProvesThatARefusedCommitHasNotLanded) {
  create({{"write.metadata.previous-versions-max", "1"}});
  append_ids({1});
  before_next_swap([&] {
    for (const int64_t id : {2, 3, 4}) append_ids({id});
  });
  append_ids({5});
  EXPECT_EQ(ids(), (Ids{1, 2, 3, 4, 5}));
}

TEST_F(CommitOutcomes, ACommitThatIsNotThereYetIsUnknownAndKeepsItsFiles) {
  Swap late;
  hooks->swap = [&](const Swap& real, const std::string&) -> bool {
    EXPECT_FALSE(std::exchange(late, real)) << "it was sent again";
    fail(CommitUnknown, "timed out");
  };
  EXPECT_ERROR(append_ids({1}), CommitUnknown, "look for snapshot");
  EXPECT_THAT(ids(), IsEmpty());
  ASSERT_TRUE(late());
  EXPECT_EQ(ids(), Ids{1});
}

TEST_F(CommitOutcomes, AReplyThatCannotBeCheckedIsUnknown) {
  hooks->swap = [&](const Swap& real, const std::string&) -> bool {
    real();
    hooks->before = [](Call call, const std::string&) {
      if (call == Call::Find) fail(Unavailable, "the catalog is down");
    };
    fail(CommitUnknown, "timed out");
  };
  EXPECT_ERROR(append_ids({1}), CommitUnknown, "timed out");
  *hooks = {};
  EXPECT_EQ(ids(), Ids{1});
}

TEST_F(CommitOutcomes, RunningOutOfMemoryAfterTheSwapIsStillSuccess) {
  hooks->swap = [](const Swap& real, const std::string&) -> bool {
    real();
    throw std::bad_alloc();
  };
  append_ids({1});
  EXPECT_EQ(ids(), Ids{1});
}

TEST_F(CommitOutcomes, AFailedCleanupIsAWarningEvenIfTheListenerThrows) {
  create({{"write.metadata.delete-after-commit.enabled", "true"}, {"write.metadata.previous-versions-max", "1"}});
  append_ids({1});
  hooks->before = [](Call call, const std::string& path) {
    if (call == Call::Remove && path.ends_with(".json")) fail(Denied, "no permission");
  };
  runtime->listener = [&](Severity, const std::string& text) {
    messages.push_back(text);
    fail(InvalidInput, "warnings are errors");
  };
  append_ids({2});
  EXPECT_EQ(ids(), (Ids{1, 2}));
  EXPECT_THAT(messages, ElementsAre(HasSubstr("the commit is done")));
}

TEST_F(CommitOutcomes, AFailureAtAnyCallChangesNothingAndLeavesNoFile) {
  append_ids({1, 2});
  const Paths before = files();
  int failures = 0;
  for (bool done = false; !done;) {
    Writer writer(load());
    hooks->before = [left = failures](Call, const std::string&) mutable {
      if (left-- == 0) fail(Unavailable, "the disk is full");
    };
    try {
      writer.commit(writer.modify({id_is(1)}));
      done = true;
    } catch (const Error& error) {
      ASSERT_EQ(error.message, "the disk is full");
      ++failures;
      disk->remove(writer.files.release());
      ASSERT_EQ(files(), before);
    }
    *hooks = {};
  }
  EXPECT_GT(failures, 10);
  EXPECT_EQ(ids(), Ids{2});
}

TEST_F(CommitOutcomes, AWriteThatOutlastedOrphanRemovalCommitsNothing) {
  Writer writer(load());
  const Change change = writer.append(with_ids({1}));
  clock->sleep(4 * kDay);
  ASSERT_THAT(remove_orphan_files(load(), {}).paths, SizeIs(1));
  EXPECT_ERROR(writer.commit(change), Conflict, "removed as an orphan");
  EXPECT_THAT(snapshot_ids(), IsEmpty());
}

TEST_F(CommitOutcomes, AnInterruptCommitsNothing) {
  const Paths before = files();
  hooks->before = [&](Call, const std::string& path) {
    runtime->interrupted = runtime->interrupted || path.ends_with(".avro");
  };
  EXPECT_ERROR(append_ids({1}), Interrupted, "interrupted");
  runtime->interrupted = false;
  EXPECT_EQ(files(), before);
  EXPECT_THAT(snapshot_ids(), IsEmpty());
}

TEST_F(CommitOutcomes, ARetryIsBuiltOnTheNewHeadAndLeavesNothingOfTheFirstTry) {
  append_ids({1, 2});
  SnapshotId rival = 0;
  before_next_swap([&] { rival = append_ids({3}); });
  compact();
  EXPECT_EQ(ids(), (Ids{1, 2, 3}));
  EXPECT_EQ(head().parent_id, rival);
  EXPECT_EQ(head().sequence_number, 3);
  EXPECT_EQ(head().count("total-records"), 3);
  Paths reached;
  Reach().add_table(load(), [&](const ReachedFile& file) { reached.insert(file.path); });
  EXPECT_THAT(reached, IsSupersetOf(files()));
}

TEST_F(CommitOutcomes, ACommitOnAnotherBranchTakesTheSequenceNumberAndTheRowIds) {
  create({{"format-version", "3"}});
  before_next_swap([&] { append_ids({1, 2}, {"other", true}); });
  append_ids({3});
  EXPECT_EQ(ids(), Ids{3});
  EXPECT_EQ(head().sequence_number, 3);  // after main's placeholder, and the other branch's commit
  EXPECT_EQ(head().first_row_id, 2);
}

TEST_F(CommitOutcomes, RetriesEndByCountIfItIsSetAndElseByTime) {
  int tries = 0;
  const auto refuse_all = [&](const Swap&, const std::string&) {
    clock->sleep(10'000);
    ++tries;
    return false;
  };
  hooks->swap = refuse_all;
  const Millis start = clock->now();
  EXPECT_ERROR(append_ids({1}), Conflict, "no retries are left");
  EXPECT_GE(clock->now() - start, 30 * kMinute);

  create({{"commit.retry.num-retries", "2"}});
  const Paths before = files();
  tries = 0;
  hooks->swap = refuse_all;
  EXPECT_ERROR(append_ids({1}), Conflict, "no retries are left");
  EXPECT_EQ(tries, 3);
  EXPECT_EQ(files(), before);
}

TEST_F(CommitOutcomes, ATableThatWasDroppedAndCreatedAnewIsNotWrittenTo) {
  Writer writer(load());
  catalog->drop(name);
  const Table staged = catalog->stage(name);
  commit(staged, define_table(staged, definition()));
  EXPECT_ERROR(writer.commit(writer.append(with_ids({1}))), Conflict, "created anew");
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(CommitOutcomes, AMissingManifestInALaterStepIsDamageAndNotARace) {
  create({{"commit.retry.num-retries", "3"}});
  append_ids({1});
  const std::string manifest = read_manifest_list(load(), head())[0].path;
  lose(manifest);
  Writer writer(load());
  const std::array steps = {write(writer.append(with_ids({2}))), write(Change{.remove_where = Region()})};
  EXPECT_ERROR(commit(writer.table, steps, &writer.files), Corrupt, manifest);
}

// A REST catalog applies the updates to whatever the table has become, so only the requirements protect them.
TEST_F(CommitOutcomes, RequirementsRefuseUpdatesThatWereMadeForAnOlderTable) {
  const Step nothing = set_properties({{"a", "b"}});
  const Step add_column = evolve({AddColumn{{}, {.name = "c", .type = {Kind::Int}}}});
  const Step unpartition = repartition(definition().partitioning, {});
  const Step append_nothing = write(Change());
  const auto just = [](const Update& update) { return [=](const Table&, Attempt&) { return std::vector{update}; }; };
  const auto holds_after = [&](const Step& ours, const Step& rival) {
    create();
    append_ids({1});
    run(evolve({RenameColumn{{"value"}, "amount"}}));
    Commit sent;
    commit(relayed([&](const Table& base, const Commit& commit) {
             sent = commit;
             return Committed{base};
           }),
           ours);
    try {
      apply(*run(rival).metadata, {sent.requirements, {}}, clock->now());
      return true;
    } catch (const Error& error) {
      return error.kind != Conflict;
    }
  };
  EXPECT_TRUE(holds_after(append_nothing, nothing));
  EXPECT_FALSE(holds_after(append_nothing, append_nothing));
  EXPECT_FALSE(holds_after(add_column, add_column));
  EXPECT_FALSE(holds_after(unpartition, unpartition));
  EXPECT_FALSE(holds_after(reorder({}), reorder({{{"id"}}})));
  EXPECT_FALSE(holds_after(just(RemoveSnapshots{{7}}), append_nothing));
  EXPECT_FALSE(holds_after(just(RemoveSpecs{{0}}), append_nothing));
  EXPECT_FALSE(holds_after(just(RemoveSpecs{{0}}), unpartition));
  EXPECT_FALSE(holds_after(just(RemoveSchemas{{0}}), just(SetCurrentSchema{0})));
}

}  // namespace
}  // namespace bergy::tiny
