#include "simulation/transfers/jobs.h"

#include <algorithm>

namespace bergy::lake::transfers {
namespace {

// The tables, from a random one on.
auto in_turn(const Dice& dice) {
  auto tables = kTables;
  std::ranges::rotate(tables, tables.begin() + dice.below(std::ssize(tables)));
  return tables;
}

Account outside_the_pool(const Teller& teller, const char* table) {
  return {table, 1 + teller.dice.below(kFirstAccounts - 1)};
}

Account new_account(const Teller& teller, const char* table) { return {table, ++teller.last_id}; }

// From one table to the others, or only to the next.
Balances some_transfer(const Teller& teller, bool only_appends = false) {
  const Dice& dice = teller.dice;
  const auto tables = in_turn(dice);
  const auto account_in = [&](const char* table) {
    return only_appends || dice.one_in(3) ? new_account(teller, table) : outside_the_pool(teller, table);
  };
  Balances changes;
  for (int64_t to = dice.one_in(3) ? 2 : 1; to > 0; --to)
    changes[!only_appends && dice.one_in(4) ? Account{tables[to], kPool} : account_in(tables[to])] = 1 + dice.below(50);
  const int64_t sum = total_of(changes);
  changes[account_in(tables[0])] = -sum;
  return changes;
}

std::string rows_after(const Account& account, int64_t change) {
  return fmt::format("SELECT id, amount + if(id = {}, {}, 0) AS amount FROM n.{}", account.id, change, account.table);
}

void write(const Teller& teller, const Balances& changes) {
  for (const auto& [account, change] : changes) {
    const auto& [table, id] = account;
    if (id >= kFirstAccounts) {
      teller.run(fmt::format("INSERT INTO n.{} VALUES ({}, {})", table, id, change));
    } else if (teller.dice.one_in(8)) {
      teller.run(fmt::format("INSERT OVERWRITE n.{} {}", table, rows_after(account, change)));
    } else {
      teller.run(fmt::format("UPDATE n.{} SET amount = amount + {} WHERE id = {}", table, change, id));
    }
  }
}

// Takes all that the pool holds from one of its accounts, so that any two at once overdraw it.
Intent some_withdrawal(const Teller& teller) {
  const auto tables = in_turn(teller.dice);
  const Balances pool = balances_of(teller.run(fmt::format("FROM ({}) WHERE id = {}", select_from(kTables), kPool)));
  if (pool_of(pool) <= 0) return {{{{tables[0], kPool}, 10}, {new_account(teller, tables[1]), -10}}, pool};
  const char* payee = tables[teller.dice.one_in(4) ? 1 : 0];
  return {{{{tables[0], kPool}, -pool_of(pool)}, {new_account(teller, payee), pool_of(pool)}}, pool};
}

void transfer(const Teller& teller) {
  const Balances changes = some_transfer(teller);
  teller.run("BEGIN");
  write(teller, changes);
  teller.execute("COMMIT", {changes});
}

void withdraw(const Teller& teller) {
  teller.run("BEGIN");
  const Intent intent = some_withdrawal(teller);
  write(teller, intent.changes);
  teller.execute("COMMIT", intent);
}

void give_up(const Teller& teller) {
  teller.run("BEGIN");
  write(teller, some_transfer(teller));
  teller.run("ROLLBACK");
}

void transfer_in_one_table(const Teller& teller) {
  const char* table = teller.dice.among(kTables);
  teller.execute(fmt::format("UPDATE n.{} SET amount = amount + if(id = 1, 7, -7) WHERE id IN (1, 2)", table),
                 {{{{table, 1}, 7}, {{table, 2}, -7}}});
}

void compact(const Teller& teller) {
  teller.run(fmt::format("CALL system.rewrite_data_files('n.{}', options => map('rewrite-all', 'true'))",
                         teller.dice.among(kTables)));
}

// The payer's table is built anew, and takes the old one's name.
void rebuild(const Teller& teller) {
  const auto tables = in_turn(teller.dice);
  const Account payer = outside_the_pool(teller, tables[0]), payee = outside_the_pool(teller, tables[1]);
  teller.run("BEGIN");
  teller.run(fmt::format("CREATE TABLE n.t{0} AS {1}; DROP TABLE n.{2}; ALTER TABLE n.t{0} RENAME TO n.{2}",
                         ++teller.last_id, rows_after(payer, -5), payer.table));
  write(teller, {{payee, 5}});
  teller.execute("COMMIT", {{{payer, -5}, {payee, 5}}});
}

// Its statements commit one by one, so the branch breaks the rules in between. What it read there may be out of date
// when it is published, so only the check keeps the pool.
void publish(const Teller& teller) {
  const std::string branch = fmt::format("job{}", ++teller.last_id);
  teller.run("SET spark.wap.branch = " + branch);
  const Balances changes =
      teller.dice.one_in(2) ? some_withdrawal(teller).changes : some_transfer(teller, teller.dice.one_in(2));
  write(teller, changes);
  teller.run("RESET spark.wap.branch");
  const std::string of_pool =
      fmt::format("SELECT sum(amount) >= 0 FROM ({}) WHERE id = {}", select_from(kTables), kPool);
  const std::string call =
      fmt::format("CALL system.publish('{}', check => $${}; {}$$)", branch, check_of_total(), of_pool);
  for (const Row& row : teller.execute(call, {changes})) teller.count("published by " + row[1].bytes());
}

void query(const Teller& teller) { teller.saw(balances_of(teller.run(select_from(in_turn(teller.dice))))); }

void read_table_by_table(const Teller& teller) {
  Balances seen;
  teller.run("BEGIN");
  for (const char* table : in_turn(teller.dice)) seen.merge(balances_of(teller.run(select_from({&table, 1}))));
  teller.saw(seen);
  teller.run("COMMIT");
}

}  // namespace

std::span<const Job> jobs() {
  static constexpr Job kJobs[] = {{"transfer", 4, Job::Writes, transfer},
                                  {"withdraw", 4, Job::Writes, withdraw},
                                  {"give up", 1, Job::Writes, give_up},
                                  {"transfer in one table", 1, Job::Writes, transfer_in_one_table},
                                  {"compact", 1, Job::Writes, compact},
                                  {"rebuild", 4, Job::DropsATable, rebuild},
                                  {"publish", 6, Job::UsesBranch, publish},
                                  {"query", 4, Job::Queries, query},
                                  {"read table by table", 4, Job::Reads, read_table_by_table}};
  return kJobs;
}

std::string check_of_total() { return fmt::format("SELECT sum(amount) = {} FROM ({})", kTotal, select_from(kTables)); }

}  // namespace bergy::lake::transfers
