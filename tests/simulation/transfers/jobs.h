// What the sessions do in the simulation of transfers. To add a job, write a function in jobs.cc and list it there.
#pragma once

#include <string_view>

#include "simulation/session/harness.h"
#include "simulation/transfers/accounts.h"

namespace bergy::lake::transfers {

// What a statement does to main, if it lands.
struct Intent {
  Balances changes{};
  Balances premises{};  // amounts that were read, and so must be the same when it lands
};

// A job's hold on its session. It cannot see the model, so no statement is chosen for being safe.
struct Teller {
  const Dice& dice;
  int64_t& last_id;  // of accounts, branches and tables
  // Throws Error, which ends the job.
  std::function<std::vector<Row>(const std::string& sql, const Intent& intent)> execute;
  // Claims that the catalog held just this at some moment of the job.
  std::function<void(const Balances&)> saw;
  std::function<void(const std::string& event)> count;

  std::vector<Row> run(const std::string& sql) const { return execute(sql, {}); }
};

struct Job {
  enum Kind {
    Writes,
    Queries,      // it must succeed, whatever others do
    Reads,        // the same, if the catalog can freeze a moment
    UsesBranch,   // a run has either these,
    DropsATable,  // or these, which would take a part of a branch with them
  };

  std::string_view name;
  int weight;
  Kind kind;
  void (*run)(const Teller&);
};
std::span<const Job> jobs();

// The check of a publication that no rival can make fail.
std::string check_of_total();

}  // namespace bergy::lake::transfers
