#include "lake/copy/clone.h"

#include <algorithm>

#include "base/errors.h"
#include "catalog/author.h"
#include "catalog/layout.h"
#include "commit/snapshot_builder.h"
#include "format/types.h"
#include "lake/branch/names.h"
#include "lake/copy/mover.h"
#include "lake/copy/versions.h"
#include "maintenance/gc/pins.h"
#include "scan/lineage.h"
#include "scan/manifests.h"
#include "scan/stream_positions.h"

namespace bergy {
namespace {

// Partitioning and order that came later may need a column which the schema of that time lacks.
void fit_layout(TableMetadata& metadata, const std::vector<ManifestFile>& manifests) {
  const auto fits = [&](const auto& layout) {
    return std::ranges::all_of(layout.fields, [&](const auto& field) {
      return find_field(metadata.schema().fields, field.source_id) != nullptr;
    });
  };
  const auto choose = [&](auto& all, int& chosen, int plain_id) {
    if (fits(*std::ranges::find(all, chosen, [](const auto& layout) { return layout.id; }))) return;
    const auto last = std::find_if(all.rbegin(), all.rend(), fits);
    chosen = last != all.rend() ? last->id : (all.emplace_back().id = plain_id);
  };
  choose(metadata.specs, metadata.default_spec_id, std::ranges::max(metadata.specs, {}, &PartitionSpec::id).id + 1);
  choose(metadata.sort_orders, metadata.default_sort_order_id, 0);
  std::erase_if(metadata.sort_orders, std::not_fn(fits));
  std::erase_if(metadata.specs, [&](const PartitionSpec& spec) {
    return !fits(spec) && std::ranges::count(manifests, spec.id, &ManifestFile::spec_id) == 0;
  });
}

// The table as if that state were all that it ever had.
Table alone_at(const Table& table, const TableState& state) {
  TableMetadata metadata = *with_snapshots(table, [](const Snapshot&) { return false; }).metadata;
  metadata.snapshot_log.clear();
  metadata.properties.erase(kRolledBackProperty);
  metadata.properties.erase(kCreatedOnKey);
  const auto manifests = state.snapshot ? read_manifest_list(table, *state.snapshot) : std::vector<ManifestFile>();
  if (std::exchange(metadata.current_schema_id, state.schema->id) != state.schema->id) fit_layout(metadata, manifests);
  if (state.snapshot) {
    auto first = std::make_shared<Snapshot>(*state.snapshot);
    first->parent_id.reset();
    first->schema_id = state.schema->id;
    first->timestamp = table.runtime->clock->now();
    const bool has_deletes = std::ranges::any_of(manifests, &ManifestFile::holds_deletes);
    first->summary = {{"operation", has_deletes ? "overwrite" : "append"},
                      {"engine-name", "bergy"},
                      {"cloned-from", to_string(table.name)}};
    for (const std::string what : kTotals) first->summary["total-" + what] = "0";
    if (const auto positions = positions_at(table, state.snapshot); positions && !positions->empty())
      first->summary[kPositionsKey] = encode_positions(*positions);
    metadata.refs[kMainBranch] = {first->id};
    metadata.snapshot_log = {{first->timestamp, first->id}};
    metadata.snapshots.add(std::move(first));
  }
  Table alone = detached(table);
  alone.metadata = std::make_shared<const TableMetadata>(std::move(metadata));
  return alone;
}

// Today's table, if it can keep the files of that snapshot.
std::optional<Table> keeper_of(const CloneRequest& request, const Table& source, const Snapshot& snapshot) {
  if (source.catalog && source.read_only) throw Error(*source.read_only);
  auto today =
      source.catalog ? source : find_table(*request.source.catalog, table_id(*source.metadata), parts_of(source.name));
  if (today && !today->read_only && today->metadata->snapshots.find(snapshot.id)) return today;
  source.runtime->note(fmt::format(
      "the files of {} are copied, since it has been dropped, or that snapshot has expired", to_string(source.name)));
  return std::nullopt;
}

void add_clone(const CloneRequest& request, Arrivals& arrivals, const Table& source, const Version& version) {
  const TableState state = resolve_version(source, version);
  const auto keeper =
      state.snapshot && request.files == CloneFiles::Share ? keeper_of(request, source, *state.snapshot) : std::nullopt;
  Table alone = alone_at(source, state);
  const Table* made = arrivals.add(alone, keeper.has_value(), [&](const Table& home, NewFiles& files) {
    alone.metadata = home.metadata;
    if (keeper) {
      Rewriter rewriter(
          {.edit = [](ManifestEntry&) { return true; }, .create = successors_in(home, files), .as_first = true});
      rewriter.survey(alone);
      TableMetadata metadata = rewriter.rewrite(alone);
      carry_side_files(alone, metadata, route_into(home, files, source.storage));
      return metadata;
    }
    Mover mover(route_into(home, files, source.storage, request.files == CloneFiles::Link), true);
    mover.survey(alone);
    return mover.move(alone);
  });
  // The clone's metadata file is there by now, so nobody takes the pin for one that is left over.
  if (made && keeper) {
    add_pin(*keeper, {table_id(*made->metadata), to_string(made->name), metadata_folder(made->metadata->location, {})},
            state.snapshot->id);
  }
}

std::optional<Table> source_of_clone(const Table& clone) {
  const Provenance provenance = *provenance_of(*clone.metadata);
  return find_table(*clone.catalog, provenance.source_id, provenance.source_name);
}

void require_detachable(const Table& clone) {
  const std::string name = to_string(clone.name);
  if (clone.read_only) throw Error(*clone.read_only);
  if (!provenance_of(*clone.metadata)) fail(InvalidInput, "{} is no clone", name);
  if (!can_swap_history(clone) || clone.catalog->why_files_are_shared()) {
    throw Error(Unsupported,
                fmt::format("cannot detach {}: its catalog does not let a client rewrite its history", name),
                "make an independent copy with  CREATE TABLE ... DEEP CLONE");
  }
  if (const auto pins = needed_pins(*clone.catalog, clone); !pins.empty() && shares_files(*clone.metadata)) {
    throw Error(Conflict,
                fmt::format("cannot detach {}: its source's files are also those of {}", name, clones_named(pins)),
                "detach or purge that first");
  }
}

}  // namespace

std::vector<Arrived> clone(const CloneRequest& request) {
  const Scope& source = request.source;
  if (request.files == CloneFiles::Share && request.renaming.from_catalog != request.renaming.to_catalog) {
    throw Error(Unsupported, "a clone in another catalog cannot share its source's files",
                "copy them, with DEEP CLONE or --files copy");
  }
  const auto* time = std::get_if<AsOf>(&request.version);
  const bool is_table = source.name.size() > 1 &&
                        source.catalog->type_of({{source.name.begin(), source.name.end() - 1}, source.name.back()});
  if (!is_table && !time && request.version.index() != 0 && source.catalog->namespace_properties(source.name))
    throw Error(InvalidInput, "a namespace has no versions", "give a time, as with TIMESTAMP AS OF");
  const bool is_past = time && !is_table;
  const Contents contents =
      contents_of({is_past ? catalog_as_of(source, time->time) : source.catalog, source.runtime, source.name});
  Arrivals arrivals(request.target, contents, request.renaming, false, request.dry_run);
  for (const Table& table : contents.tables) add_clone(request, arrivals, table, is_past ? Version() : request.version);
  return arrivals.finish(request.redirect);
}

int64_t detach_clone(const Table& clone, bool link, bool dry_run) {
  require_detachable(clone);
  int64_t count = 0;
  Reach().add_table(clone,
                    [&](const ReachedFile& file) { count += is_in_own_folders(*clone.metadata, file.path) ? 0 : 1; });
  if (dry_run) return count;
  Provenance provenance = *provenance_of(*clone.metadata);
  const auto set_free = [&](TableMetadata& metadata) { set_provenance(metadata, provenance); };
  NewFiles files(clone.storage);
  Mover mover(route_into(clone, files, clone.storage, link));
  Snapshots snapshots;
  Table now = clone;
  clone.catalog->author().declare("detach", {});
  for (Backoff backoff(clone); std::exchange(provenance.shares_files, false);
       provenance = *provenance_of(*now.metadata)) {
    const Versions versions(now);
    for (const Table& version : versions.all) mover.survey(version);
    const auto moved = [&, uuid = next_uuid(*now.metadata, *now.runtime->random)](const Table& version) {
      TableMetadata metadata = mover.move(version);
      metadata.uuid = uuid;
      return metadata;
    };
    TableMetadata next = versions.rewrite(moved, files, snapshots);
    set_free(next);
    const auto swapped = swap_history(now, std::move(next), files);
    if (!swapped && !backoff.wait()) fail(Conflict, "others keep committing to {}", to_string(clone.name));
    now = swapped ? *swapped : now.refreshed();
    if (!swapped) require_detachable(now);
  }
  // This is all that is left to do after a run that was cut short.
  update_other_versions(now, snapshots.empty() ? now.metadata->snapshots : snapshots, set_free);
  if (const auto source = source_of_clone(now)) remove_pins(*source, {{table_id(*now.metadata)}});
  return count;
}

std::optional<std::string> why_unprotected(const Table& clone) {
  if (!shares_files(*clone.metadata) || !clone.catalog) return std::nullopt;
  const auto source = source_of_clone(clone);
  const std::string pin = Pin{table_id(*clone.metadata)}.name();
  if (!source || (source->metadata->refs.contains(pin) && pin_named(*source->metadata, pin))) return std::nullopt;
  return fmt::format("its source {} has lost the tag that keeps the files which they share", to_string(source->name));
}

}  // namespace bergy
