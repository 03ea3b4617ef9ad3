#include "lake/erase/erase.h"

#include <algorithm>
#include <list>
#include <ranges>

#include "base/errors.h"
#include "base/transformed.h"
#include "catalog/author.h"
#include "format/clones.h"
#include "lake/branch/records.h"
#include "lake/erase/in_backup.h"
#include "lake/erase/in_table.h"

namespace bergy {
namespace {

// One search of all that can be reached, and the erasure of what that has found.
class ErasureRound {
 public:
  explicit ErasureRound(const EraseRequest& request) : request_(request), neighbours_(request.table.catalog) {
    const std::vector<Relative> kin = kin_of(request.table, unreached_);
    named_ = kin[0].table.metadata;
    if (readings_of(request.condition, *named_, *named_).at(0).named.empty())
      throw Error(InvalidInput, "the condition names no column", "to be rid of all rows, use DROP TABLE ... PURGE");
    for (const Relative& relative : kin) {
      // Each run would take other rows, and a second search would prove nothing.
      if (request.condition.reads(*relative.table.metadata)) {
        throw Error(InvalidInput,
                    fmt::format("the condition reads {}, so erasing would change what it means",
                                to_string(relative.table.name)),
                    "write out the keys, or put them in a table of their own first");
      }
      ids_.merge(ids_of(*relative.table.metadata));
      tables_.emplace_back(request, relative, *named_, matches_, neighbours_);
    }
    if (const auto provenance = provenance_of(*named_);
        provenance && std::ranges::none_of(kin, [&](const Relative& relative) {
          return table_id(*relative.table.metadata) == provenance->source_id;
        }))
      unreached_.push_back(
          provenance->former_ids.empty()
              ? fmt::format("{}, of which it is a copy, unless that is gone", to_string(provenance->source_name))
              : "the table that was backed up, if that still exists somewhere");
    for (TableErasure& table : tables_) table.search();
    for (TableErasure& table : tables_) table.plan();
  }

  bool has_found() const { return std::ranges::any_of(tables_, &TableErasure::has_found); }

  void add_cleared(std::set<std::string>& paths) const {
    for (const TableErasure& table : tables_) table.eraser().add_cleared(paths);
  }

  // Only what a writer has added since may be erased beyond the plan.
  void require_none_in(const std::set<std::string>& cleared) const {
    if (std::ranges::none_of(matches_.rows, [&](const auto& found) { return cleared.contains(found.first); })) return;
    throw Error(CheckFailed,
                "the rows that the condition matched are erased, but now it matches others, which are kept",
                "it is left to chance, or a table that it reads has changed; see what it matches without --confirm");
  }

  std::vector<Erased> in_backups(bool confirm) const {
    std::vector<Erased> results;
    for (const BackupPlace& place : request_.backups)
      std::ranges::move(erase_in_backup(request_, place, ids_, *named_, confirm), std::back_inserter(results));
    return results;
  }

  // A clone is swapped before its source, whose pin keeps the old files until then.
  void run() {
    for (TableErasure& table : std::views::reverse(tables_)) {
      if (table.has_work()) table.swap();
    }
    Reach needed;
    for (const TableErasure& table : tables_) table.add_needs(needed);
    for (TableErasure& table : tables_) {
      if (table.has_work()) table.sweep(needed);
    }
    if (std::ranges::any_of(tables_, &TableErasure::has_work))
      remove_shown_metadata(*request_.table.catalog, std::nullopt);
  }

  std::vector<Erased> results() const {
    std::vector<Erased> all = transformed(tables_, &TableErasure::result);
    all[0].unreached.insert(all[0].unreached.end(), unreached_.begin(), unreached_.end());
    return all;
  }

 private:
  const EraseRequest& request_;
  Neighbours neighbours_;
  std::vector<std::string> unreached_;
  std::shared_ptr<const TableMetadata> named_;
  std::set<std::string> ids_;
  Matches matches_;
  std::list<TableErasure> tables_;
};

void add_round(std::vector<Erased>& results, const std::vector<Erased>& more) {
  for (const Erased& erased : more) {
    const auto same = std::ranges::find_if(
        results, [&](const Erased& e) { return e.table == erased.table && e.place == erased.place; });
    if (same == results.end()) {
      results.push_back(erased);
      continue;
    }
    same->plan.rows += erased.plan.rows;
    same->plan.data_files += erased.plan.data_files;
    same->plan.delete_files += erased.plan.delete_files;
    same->current_rows += erased.current_rows;
    same->orphans += erased.orphans;
  }
}

}  // namespace

std::vector<Erased> erase(const EraseRequest& request) {
  constexpr int kMostRounds = 4;
  for (const BackupPlace& place : request.backups) place.require();
  request.table.catalog->author().declare("erase", {});
  std::vector<Erased> results;
  std::set<std::string> cleared;
  for (int round = 0; round < kMostRounds; ++round) {
    ErasureRound erasure(request);
    erasure.require_none_in(cleared);
    std::vector<Erased> of_backups = erasure.in_backups(request.confirm);
    const bool has_found =
        erasure.has_found() || std::ranges::any_of(of_backups, [](const Erased& e) { return !e.plan.empty(); });
    if (round > 0 && !has_found) return results;
    if (request.confirm) erasure.run();
    erasure.add_cleared(cleared);
    round == 0 ? void(results = erasure.results()) : add_round(results, erasure.results());
    round == 0 ? void(std::ranges::move(of_backups, std::back_inserter(results))) : add_round(results, of_backups);
    if (!request.confirm || !has_found) return results;
  }
  throw Error(CheckFailed,
              fmt::format("the rows were erased {} times, and each time a writer had added more", kMostRounds),
              "stop what writes them, and run it again");
}

}  // namespace bergy
