#include "ingest/upkeep/upkeep.h"

#include "base/errors.h"
#include "bergy/util/time.h"
#include "catalog/author.h"
#include "ingest/upkeep/thin.h"
#include "ingest/upkeep/tiers.h"
#include "scan/thinning.h"

namespace bergy::stream {

void Upkeep::run(std::span<Table* const> tables, bool is_behind) {
  Catalog& catalog = *options_.catalog.catalog;
  options_.as_operation("upkeep", [&] {
    if (catalog.author().is_open()) catalog.author().declare("upkeep", {});
    for (Table* table : tables) {
      try_to("load", *table, [&] {
        if (!catalog.is_current(*table)) *table = table->refreshed();
      });
    }
    for (Table* table : tables) {
      if (seen_[table->name] == table->metadata_location || !is_looked_after(*table->metadata)) continue;
      try_to("compact", *table, [&] { compact_if_due(*table, {options_.target.branch, stream_, is_behind}); });
      // A merge or a publish needs every commit of a branch.
      if (options_.target.branch == kMainBranch) {
        try_to("thin", *table, [&] { thin_if_due(*table, tables); });
        try_to("free the files of", *table, [&] { free_if_due(*table); });
      }
      seen_[table->name] = table->metadata_location;
    }
  });
}

void Upkeep::try_to(std::string_view what, const Table& table, const std::function<void()>& work) {
  const Runtime& runtime = *options_.catalog.runtime;
  const std::pair key(table.name, what);
  if (runtime.finishing || (failures_.contains(key) && runtime.clock->now() < failures_.at(key) + kMinute)) return;
  const auto give_up = [&](std::string_view cause) {
    failures_[key] = runtime.clock->now();
    runtime.warn(fmt::format("could not {} {}: {}\nthe stream goes on, and will try that again", what,
                             to_string(key.first), cause));
  };
  try {
    work();
  } catch (const Error& error) {
    if (error.kind == Interrupted) throw;
    if (error.kind != Conflict) give_up(error.message);
  } catch (const std::exception& error) {  // such as running out of memory
    give_up(error.what());
  }
}

}  // namespace bergy::stream
