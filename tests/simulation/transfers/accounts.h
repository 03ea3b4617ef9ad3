// The model of the simulation of transfers: accounts in three tables, and the two rules that they keep.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>

#include "bergy/schema.h"

namespace bergy::lake::transfers {

inline constexpr std::array kTables = {"a", "b", "c"};

struct Account {
  std::string table;
  int64_t id = 0;

  auto operator<=>(const Account&) const = default;
};
// Amounts, or changes to them.
using Balances = std::map<Account, int64_t>;

// Each table starts with this many accounts, and a transfer may open more.
inline constexpr int64_t kFirstAccounts = 4, kFirstAmount = 100;
// The first rule: all the amounts add up to this.
inline constexpr int64_t kTotal = kTables.size() * kFirstAccounts * kFirstAmount;
// The second: the accounts of this id are a pool. One may be overdrawn, but not all together. Two withdrawals from
// different tables write no row in common, so only a check of what they read can keep this rule.
inline constexpr int64_t kPool = 0;

int64_t total_of(const Balances& balances);
int64_t pool_of(const Balances& balances);
Balances operator+(Balances balances, const Balances& changes);
std::string describe(const Balances& balances);

// The query whose rows balances_of() takes.
std::string select_from(std::span<const char* const> tables);
// An account that comes twice gets the sum.
Balances balances_of(const std::vector<Row>& rows);

}  // namespace bergy::lake::transfers
