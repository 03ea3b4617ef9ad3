#include "lake/copy/arrivals.h"

#include <ranges>

#include "base/errors.h"
#include "base/transformed.h"
#include "catalog/file_catalogs.h"
#include "catalog/layout.h"
#include "commit/creation.h"
#include "lake/difference.h"
#include "maintenance/gc/purge.h"
#include "scan/lineage.h"
#include "scan/stream_positions.h"

namespace bergy {
namespace {

std::vector<Name> names_in_contents(const Contents& contents) {
  std::vector<Name> names = transformed(contents.tables, &Table::name);
  for (const View& view : contents.views) names.push_back(view.name);
  return names;
}

TableMetadata as_new_table(const Table& source, const Table& staged, bool shares) {
  TableMetadata metadata = *source.metadata;
  metadata.uuid = staged.runtime->random->uuid();
  metadata.location = staged.metadata->location;
  metadata.metadata_log.clear();
  metadata.last_updated = std::max(metadata.last_updated, staged.runtime->clock->now());
  std::erase_if(metadata.refs, [](const auto& ref) { return ref.first.starts_with(kPinPrefix); });
  std::erase_if(metadata.properties, [](const auto& entry) {
    return is_bookkeeping(entry.first) && entry.first != kRolledBackProperty && entry.first != kStreamsSinceProperty;
  });
  for (const char* key : kFolderProperties) metadata.properties.erase(key);
  Provenance provenance{table_id(*source.metadata), parts_of(source.name), shares, ancestors_of(*source.metadata)};
  if (source.name == staged.name)
    std::ranges::copy(ids_of(*source.metadata), std::back_inserter(provenance.former_ids));
  set_provenance(metadata, provenance);
  if (staged.catalog->why_files_are_shared()) metadata.properties["gc.enabled"] = "false";
  return metadata;
}

}  // namespace

Arrivals::Arrivals(Scope target, const Contents& contents, Renaming renaming, bool replace, bool dry_run)
    : target_(std::move(target)),
      contents_(contents),
      renaming_(std::move(renaming)),
      replace_(replace),
      dry_run_(dry_run) {
  const std::vector<Name> names = names_in_contents(contents);
  if (!contents.tables.empty() && !target_.catalog->recovery().registers_tables) {
    fail_cannot_register(fmt::format("create {} with its history", to_string(renaming_.of(names[0]))),
                         "nothing was changed; copy the rows with CREATE TABLE ... AS, or choose another catalog");
  }
  for (const Name& name : names) {
    if (replace || !target_.catalog->type_of(renaming_.of(name))) continue;
    fail(AlreadyExists, "{} already exists, and nothing was changed", to_string(renaming_.of(name)));
  }
  if (dry_run) return;
  const bool renames_entry =
      names.size() == 1 && parts_of(names[0]) == renaming_.from && renaming_.from != renaming_.to;
  if (renames_entry) make_namespace(renaming_.of(names[0]).space, {});
  for (const auto& [space, properties] : contents.spaces) {
    if (!renames_entry) make_namespace(renaming_.of(space), properties);
  }
}

Arrivals::~Arrivals() {
  arrivals_.clear();
  for (const Namespace& space : std::views::reverse(made_)) try {
      target_.catalog->drop_namespace(space);
    } catch (const std::exception&) {
      return;  // the failure that led here is the one to report
    }
}

void Arrivals::make_namespace(const Namespace& space, Properties properties) {
  if (space.empty() || target_.catalog->namespace_properties(space)) return;
  make_namespace({space.begin(), space.end() - 1}, {});
  std::erase_if(properties,
                [](const auto& entry) { return entry.first == "location" || entry.first.starts_with("bergy."); });
  try {
    target_.catalog->create_namespace(space, properties);
  } catch (const Error& error) {
    if (error.kind != Unsupported || properties.empty()) throw;
    target_.runtime->warn(fmt::format("the properties of {} are left out: {}", to_string(space), error.message));
    target_.catalog->create_namespace(space, {});
  }
  made_.push_back(space);
}

const Table* Arrivals::add(const Table& source, bool shares_files, const Fill& fill) {
  const Name name = renaming_.of(source.name);
  if (shares_files && !target_.catalog->recovery().drop_keeps_files) {
    throw Error(Unsupported,
                fmt::format("cannot create {} on shared files: this catalog deletes a table's files when it is dropped",
                            to_string(name)),
                "give it files of its own, with  CREATE TABLE ... DEEP CLONE");
  }
  const Snapshot* head = source.metadata->head();
  arrived_.push_back({name, EntryType::Table, head ? std::optional(head->id) : std::nullopt,
                      std::ssize(source.metadata->snapshots), shares_files});
  if (dry_run_) return nullptr;
  // The table that is to be replaced still has the name, and the folder.
  const bool is_taken = replace_ && target_.catalog->type_of(name);
  Table home = with_folder(target_.catalog->stage(
      {name.space, is_taken ? name.name + "_" + target_.runtime->random->uuid().substr(0, 8) : name.name}));
  if (is_taken) home.name = name;
  home.metadata = std::make_shared<const TableMetadata>(as_new_table(source, home, shares_files));
  auto files = std::make_unique<NewFiles>(home.storage);
  home.metadata = std::make_shared<const TableMetadata>(fill(home, *files));
  home.metadata_location = new_metadata_path(home, "00000-", ".metadata.json");
  files->write(home.metadata_location, serialize(*home.metadata));
  home.storage->sync();
  return &arrivals_.emplace_back(std::move(home), std::move(files)).table;
}

void Arrivals::make_room(const Name& name) {
  if (const auto type = replace_ ? target_.catalog->type_of(name) : std::nullopt)
    drop_keeping_files(*target_.catalog, *target_.runtime, name, *type);
}

std::vector<Arrived> Arrivals::finish(RedirectView redirect) {
  target_.runtime->throw_if_interrupted();
  for (auto& [table, files] : arrivals_) {
    make_room(table.name);
    const std::vector<std::string> sent = files->release();
    try {
      // Where tables are only folders, the catalog makes a copy of the file.
      if (target_.catalog->register_table(table.name, table.metadata_location)
              .metadata_location.ends_with("/v1.metadata.json"))
        files->adopt({table.metadata_location});
    } catch (const Error& error) {
      if (error.kind != CommitUnknown) files->adopt(sent);
      throw;
    }
  }
  const std::vector<Name> names = names_in_contents(contents_);
  for (const View& view : contents_.views) {
    const Name name = renaming_.of(view.name);
    Properties properties = view.metadata.properties;
    for (const char* key : kFolderProperties) properties.erase(key);
    try {
      if (!dry_run_) make_room(name);
      if (!dry_run_)
        target_.catalog->put_view(name, redirect(view.metadata.current, renaming_, names), properties, false);
      arrived_.push_back({name, EntryType::View});
    } catch (const Error& error) {
      if (error.kind != Unsupported) throw;
      target_.runtime->warn(fmt::format("the view {} is left out: {}", to_string(name), error.message));
    }
  }
  made_.clear();
  return arrived_;
}

}  // namespace bergy
