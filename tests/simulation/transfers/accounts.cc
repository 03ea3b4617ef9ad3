#include "simulation/transfers/accounts.h"

#include <fmt/format.h>

namespace bergy::lake::transfers {

int64_t total_of(const Balances& balances) {
  int64_t total = 0;
  for (const auto& [account, amount] : balances) total += amount;
  return total;
}

int64_t pool_of(const Balances& balances) {
  int64_t pool = 0;
  for (const auto& [account, amount] : balances) pool += account.id == kPool ? amount : 0;
  return pool;
}

Balances operator+(Balances balances, const Balances& changes) {
  for (const auto& [account, change] : changes) balances[account] += change;
  return balances;
}

std::string describe(const Balances& balances) {
  std::string text;
  for (const auto& [account, amount] : balances) text += fmt::format(" {}{}={}", account.table, account.id, amount);
  return text;
}

std::string select_from(std::span<const char* const> tables) {
  std::string query;
  for (const char* table : tables)
    query += fmt::format("{0}SELECT '{1}' AS t, id, amount FROM n.{1}", query.empty() ? "" : " UNION ALL ", table);
  return query;
}

Balances balances_of(const std::vector<Row>& rows) {
  Balances balances;
  for (const Row& row : rows) balances[{row[0].bytes(), row[1].integer()}] += row[2].integer();
  return balances;
}

}  // namespace bergy::lake::transfers
