#include "simulation/transfers/world.h"

#include <algorithm>
#include <deque>

#include "bergy/session.h"
#include "session/api_calls.h"
#include "simulation/fiber.h"
#include "simulation/transfers/front.h"
#include "simulation/transfers/jobs.h"
#include "sql/workspace/workspace.h"
#include "support/seams.h"

namespace bergy::lake::transfers {
namespace {

using simulation::Fiber;
using Swap = tiny::Hooks::Swap;

constexpr int kRounds = 3, kJobsInARound = 7;
constexpr const char *kWrongCommit = "a commit is not what was asked for", *kWrongReport = "an outcome is misreported",
                     *kStaleRead = "a commit rests on rows that had changed", *kError = "an error without a cause";

// A statement. Its request may outlive it.
struct Deed {
  std::string job;
  Intent intent;
  bool landed = false;
  bool refused = false;  // its caller was told that nothing was committed
};

// What has happened to a job so far.
struct Progress {
  const Job* job = nullptr;
  size_t first_state = 0;  // main, when it began
  std::shared_ptr<Deed> deed = std::make_shared<Deed>();
  bool raced = false, faulted = false, crashed = false, found_change = false;
};

struct Client {
  int lane = 0;
  std::unique_ptr<Session> session;  // null before its first job, and after a crash
  Progress progress;
};

class World {
 public:
  World(uint64_t seed, Counters& counters, Setting setting)
      : dice_{seeded_random(seed)}, counters_(counters), setting_(setting) {
    for (const Job& job : jobs()) {
      if (job.kind != (drops_tables_ ? Job::UsesBranch : Job::DropsATable)) menu_.insert(menu_.end(), job.weight, &job);
    }
    for (int64_t count = 3 + dice_.below(2); count > 0; --count) clients_.push_back({static_cast<int>(count)});
  }

  std::optional<std::string> run() {
    create_tables();
    for (int round = 0; round < kRounds && !failure_; ++round) {
      clock_->sleep(kHour);  // so each table counts as quiet until it is written
      run_round();
    }
    if (!failure_) expect_main(states_.back(), "the end");
    return failure_;
  }

 private:
  void log(const std::string& event) { events_ += "\n" + event; }

  void record(const Client& client, const std::string& event) {
    ++counters_[event];
    log(fmt::format("{}:     {}", client.lane, event));
  }

  // It does not throw, because bergy may be among the callers.
  void fail_run(std::string_view invariant, std::string_view job, const std::string& detail) {
    if (!failure_) failure_ = fmt::format("{}: {}\n{}\n{}", invariant, job, detail, events_);
  }

  std::unique_ptr<Session> open_session(std::shared_ptr<Catalog> catalog, const std::shared_ptr<Runtime>& runtime) {
    auto session = std::make_unique<Session>(SessionOptions{.warehouse = folder_.path, .runtime = runtime});
    workspace_of(*session).reach_through(std::move(catalog));
    return session;
  }

  void create_tables() {
    const auto runtime = tiny::seeded_runtime(clock_, dice_.random->next());
    observer_ = open_session(metastore_catalog(store_, storage_, "/w", runtime), runtime);
    observer_->execute("CREATE NAMESPACE n");
    for (const char* table : kTables) {
      const int64_t version = 2 + dice_.below(2);
      observer_->execute(fmt::format(
          "CREATE TABLE n.{} TBLPROPERTIES ('format-version' = '{}', 'write.update.mode' = '{}') AS "
          "SELECT range AS id, {}::BIGINT AS amount FROM range({})",
          table, version, dice_.one_in(2) ? "merge-on-read" : "copy-on-write", kFirstAmount, kFirstAccounts));
    }
    states_.push_back(balances_of(observer_->query(select_from(kTables))));
  }

  void start(Client& client) {
    const auto hooks = std::make_shared<tiny::Hooks>();
    hooks->before = [this, &client](tiny::Call call, const std::string&) { before_call(client, call); };
    hooks->swap = [this, &client](const Swap& real, const std::string&) { return swap(client, real); };
    const auto runtime = tiny::seeded_runtime(clock_, dice_.random->next());
    runtime->listener = [this, &client](Severity, const std::string& text) {
      if (text.starts_with("lost a race") && client.progress.deed->job == "publish" &&
          !client.progress.deed->intent.changes.empty())
        record(client, "a publication was checked again");
    };
    const auto notice = [this, &client](const std::string& event) {
      client.progress.found_change |= event == Front::kFoundChange;
      record(client, event);
    };
    const auto catalog = metastore_catalog(hooked(store_, hooks), hooked(storage_, hooks), "/w", runtime);
    client.session = open_session(std::make_shared<Front>(catalog, setting_, notice), runtime);
  }

  void run_round() {
    jobs_left_ = kJobsInARound;
    std::vector<std::unique_ptr<Fiber>> fibers;
    fibers.reserve(clients_.size());
    for (Client& client : clients_) {
      fibers.push_back(std::make_unique<Fiber>([this, &client] {
        while (!failure_ && jobs_left_-- > 0) perform(client, *dice_.among(menu_));
      }));
    }
    while (!fibers.empty()) {
      fiber_ = dice_.among(fibers).get();
      fiber_->resume();
      std::erase_if(fibers, std::mem_fn(&Fiber::done));
      for (; !late_.empty() && (fibers.empty() || dice_.one_in(4)); late_.pop_front())
        counters_["landed late"] += late_.front()();
    }
  }

  void perform(Client& client, const Job& job) {
    client.progress = {&job, states_.size() - 1};
    if (!client.session) start(client);
    clock_->sleep(dice_.below(kSecond));
    try {
      job.run({dice_, last_id_, std::bind_front(&World::execute, this, std::ref(client)),
               std::bind_front(&World::saw, this, std::ref(client)),
               std::bind_front(&World::record, this, std::ref(client))});
      ++counters_[counter_of(job.name, setting_.freezes)];
    } catch (const Error& error) {
      log(fmt::format("{}:     error: {}", client.lane, error.message));
      judge(client, error);
    }
    if (client.progress.crashed) {
      record(client, client.progress.deed->landed ? "died after its commit" : "died");
      return client.session.reset();
    }
    if (client.session->in_transaction()) client.session->execute("ROLLBACK");
    client.session->execute("RESET spark.wap.branch");
    if (client.progress.crashed) client.session.reset();
  }

  std::vector<Row> execute(Client& client, const std::string& sql, const Intent& intent) {
    Progress& progress = client.progress;
    progress.deed = std::make_shared<Deed>(std::string(progress.job->name), intent);
    log(fmt::format("{}: {}", client.lane, sql));
    std::vector<Row> rows = client.session->query(sql);
    if (!intent.changes.empty() && !progress.deed->landed)
      fail_run(kWrongReport, progress.job->name, "it succeeded, and has not landed");
    if (!intent.changes.empty() && progress.faulted) record(client, "succeeded despite a fault");
    return rows;
  }

  std::span<const Balances> states_since(const Progress& progress) const {
    return std::span(states_).subspan(progress.first_state);
  }

  void saw(Client& client, const Balances& seen) {
    const Progress& progress = client.progress;
    if (std::ranges::count(states_since(progress), seen) == 0)
      return fail_run(kMixedRead, progress.job->name, fmt::format("{}, which is {}", describe(seen), total_of(seen)));
    if (seen != states_.back()) record(client, "a reader outlived a commit");
    if (progress.found_change)
      record(client, progress.job->kind == Job::Queries ? "a query started again" : "a reader went on to quiet tables");
  }

  void judge(Client& client, const Error& error) {
    const Progress& progress = client.progress;
    Deed& deed = *progress.deed;
    deed.refused = error.kind != ErrorKind::CommitUnknown;
    if (deed.refused && deed.landed && !progress.crashed)
      return fail_run(kWrongReport, deed.job, "it failed, and has landed");
    if (error.kind == ErrorKind::CommitUnknown && (progress.faulted || (drops_tables_ && progress.raced)))
      return record(client, "outcome unknown");
    if (progress.faulted) return;

    const Job::Kind kind = progress.job->kind;
    const bool may_conflict = kind != Job::Queries && (kind != Job::Reads || !setting_.freezes);
    const auto overdraws = [&](const Balances& state) { return pool_of(state + deed.intent.changes) < 0; };
    if (error.kind == ErrorKind::Conflict && may_conflict && progress.raced) {
      record(client, "conflict: " + deed.job);
      if (names_only_read_table(error, deed.intent)) record(client, "conflict over a table that was only read");
    } else if (error.kind == ErrorKind::CheckFailed && error.message.find(check_of_total()) == std::string::npos &&
               std::ranges::any_of(states_since(progress), overdraws)) {
      record(client, "a check kept the pool");
    } else {
      fail_run(error.kind == ErrorKind::CheckFailed ? kMixedRead : kError, deed.job, error.message);
    }
  }

  static bool names_only_read_table(const Error& error, const Intent& intent) {
    return std::ranges::any_of(intent.premises, [&](const auto& premise) {
      const std::string& table = premise.first.table;
      return error.message.find("n." + table) != std::string::npos &&
             std::ranges::none_of(intent.changes, [&](const auto& change) { return change.first.table == table; });
    });
  }

  // Lets others run, and perhaps kills the client. Then each of its calls fails, so it has no more effect.
  void take_turns(Client& client) {
    Progress& progress = client.progress;
    if (dice_.one_in(turn_length_)) fiber_->yield();
    if (failure_ || (has_faults_ && dice_.one_in(800))) progress.crashed = progress.faulted = true;
    if (progress.crashed) fail(Unavailable, "the client has died");
  }

  // Between two looks at the catalog is where a commit does harm, and chance alone seldom puts one there.
  void await_a_commit() {
    const size_t before = states_.size();
    for (int turns = 0; turns < 200 && states_.size() == before; ++turns) fiber_->yield();
  }

  void before_call(Client& client, tiny::Call call) {
    if (call == tiny::Call::Find && dice_.one_in(client.progress.job->kind == Job::Queries ? 3 : 16)) await_a_commit();
    take_turns(client);
    if (!has_faults_ || !dice_.one_in(800)) return;
    client.progress.faulted = true;
    record(client, "a call failed");
    fail(Unavailable, "an injected fault");
  }

  bool swap(Client& client, const Swap& real) {
    take_turns(client);
    const Swap send = [this, real, &client, deed = client.progress.deed] {
      if (!real()) return false;
      landed(client, *deed);
      return true;
    };
    if (!has_faults_ || !dice_.one_in(4)) return send();
    client.progress.faulted = true;
    switch (dice_.below(5)) {
      case 0: record(client, "request lost"); break;
      case 1: record(client, send() ? "reply lost" : "refusal lost"); break;
      case 2: late_.push_back(send); break;
      case 3:
        send();
        client.progress.crashed = true;
        break;
      default:
        if (send()) record(client, "request resent");
        fiber_->yield();
        return send();
    }
    fail(CommitUnknown, "no reply");
  }

  // The commits, in the order in which they land, must be a serial run of their intents.
  void landed(const Client& sender, Deed& deed) {
    log(fmt::format("{}:     landed{}", sender.lane, describe(deed.intent.changes)));
    for (Client& client : clients_) client.progress.raced |= client.progress.deed.get() != &deed;
    const Balances before = states_.back();
    states_.push_back(before + deed.intent.changes);
    expect_main(states_.back(), deed.job);
    if (!std::ranges::includes(before, deed.intent.premises))
      fail_run(kStaleRead, deed.job,
               fmt::format("it read{}\nand main had{}", describe(deed.intent.premises), describe(before)));
    if (std::exchange(deed.landed, true)) fail_run(kWrongCommit, deed.job, "it has landed twice");
    if (deed.refused) fail_run(kWrongReport, deed.job, "it failed, and has landed afterwards");
  }

  void expect_main(const Balances& expected, const std::string& job) try {
    const Balances found = balances_of(observer_->query(select_from(kTables)));
    const std::string detail = fmt::format("main has{}\nand not {}", describe(found), describe(expected));
    if (total_of(found) != kTotal) fail_run(kBrokenTotal, job, detail);
    if (pool_of(found) < 0) fail_run(kOverdrawn, job, describe(found));
    if (found != expected) fail_run(kWrongCommit, job, detail);
  } catch (const Error& error) {
    fail_run("main cannot be read", job, error.message);
  }

  const Dice dice_;
  Counters& counters_;
  const Setting setting_;
  const bool drops_tables_ = setting_.freezes && dice_.one_in(2);
  const bool has_faults_ = dice_.one_in(2);
  const int turn_length_ = dice_.among(std::array{1, 4, 16});  // in calls, on average
  std::vector<const Job*> menu_;
  int64_t last_id_ = kFirstAccounts, jobs_left_ = 0;

  const Folder folder_;  // the sessions' own warehouse, which stays empty
  const std::shared_ptr<tiny::FakeClock> clock_ = std::make_shared<tiny::FakeClock>();
  const std::shared_ptr<Storage> storage_ = memory_storage(clock_);  // without faults
  const std::shared_ptr<Metastore> store_ = memory_metastore();      // likewise
  std::unique_ptr<Session> observer_;
  std::deque<Client> clients_;
  Fiber* fiber_ = nullptr;  // the one that is running
  std::deque<Swap> late_;   // requests that are still on their way

  std::vector<Balances> states_;  // of main, after each commit
  std::string events_;
  std::optional<std::string> failure_;
};

}  // namespace

std::string counter_of(std::string_view job, bool freezes) {
  return fmt::format("{}: {}", freezes ? "frozen" : "as REST", job);
}

std::optional<std::string> simulate(uint64_t seed, Counters& counters, Setting setting) {
  return World(seed, counters, setting).run();
}

}  // namespace bergy::lake::transfers
