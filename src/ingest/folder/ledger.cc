#include "ingest/folder/ledger.h"

#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/compression.h"
#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/text.h"
#include "catalog/layout.h"
#include "ingest/paths.h"
#include "ingest/stream/source.h"
#include "scan/side_files.h"
#include "storage/paths.h"

namespace bergy::stream {
namespace {

constexpr int kLedgerVersion = 1;
constexpr size_t kMostTailBytes = 600;
constexpr int64_t kGrowth = 4;                   // from one side file to the one before it
constexpr int64_t kMostMergedEntries = 250'000;  // bounds the memory and the time of a commit
constexpr size_t kMostSideFileBytes = size_t{1} << 31;
constexpr std::string_view kSideFileHeader = "bergy loaded files 1\n";

Json entry_json(const LedgerEntry& entry) {
  const auto& [stamp, digest, identity] = entry.state;
  const auto hash = [](std::optional<uint64_t> own) { return own ? Json(static_cast<int64_t>(*own)) : Json(); };
  std::string id;
  append_le(id, entry.id);
  return Json::Array{to_hex(id), stamp.size, stamp.modified, hash(digest), entry.pattern, hash(identity)};
}

LedgerEntry parse_entry(const Json& json) {
  const Json::Array& parts = json.array();
  const auto id = parts.size() == 6 ? from_hex(parts[0].string()) : std::nullopt;
  if (!id || id->size() != sizeof(FileId)) fail(Corrupt, "{} is no entry of a loaded file", json.dump());
  LedgerEntry entry{load_le<FileId>(id->data()), {{parts[1].integer(), parts[2].integer()}}, parts[4].string()};
  if (!parts[3].is_null()) entry.state.digest = static_cast<uint64_t>(parts[3].integer());
  if (!parts[5].is_null()) entry.state.identity = static_cast<uint64_t>(parts[5].integer());
  return entry;
}

// An entry on each line.
std::string side_file_lines(Storage& storage, const std::string& folder, const LedgerPosition::SideFile& file) {
  const std::string path = join_path(folder, file.name);
  const std::string hint =
      fmt::format("put it back from a backup, or from the table's former folder; or {}", kAfreshHint);
  std::string bytes;
  try {
    bytes = storage.read(path);
  } catch (const Error& error) {
    if (error.kind != NotFound) throw;
    throw Error(NotFound, fmt::format("cannot tell which files have been loaded: {} is missing", path), hint);
  }
  if (crc32(bytes) != file.crc32 || !bytes.starts_with(kSideFileHeader))
    throw Error(Corrupt, fmt::format("cannot tell which files have been loaded: {} is damaged", path), hint);
  const std::string_view packed = std::string_view(bytes).substr(kSideFileHeader.size());
  return std::string(Decompressor().run(Codec::Zstd, packed, kMostSideFileBytes));
}

}  // namespace

// A file that is compressed later, as rotated logs are, stays the same file.
FileId file_id(const std::string& real_path) {
  const std::string_view name = load::without_compression(real_path);
  const XXH128_hash_t hash = XXH3_128bits(name.data(), name.size());
  return {hash.high64, hash.low64};
}

// The number of a deleted file is soon given to another, and archives give many files the same whole second.
std::optional<uint64_t> identity_of(const std::string& real_path) {
  struct stat status{};
  if (!is_local(real_path) || stat(real_path.c_str(), &status) != 0) return std::nullopt;
  if (status.st_nlink != 1 || status.st_mtim.tv_nsec == 0) return std::nullopt;
  std::string text = fmt::format("{} {} {}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  for (const std::string& name : split(parent_of(real_path), '/')) {
    if (name.find('=') != std::string::npos) text += '/' + name;
  }
  return XXH3_64bits(text.data(), text.size());
}

std::string without_values(const std::string& real_path) {
  std::vector<std::string> names = split(real_path, '/');
  for (size_t i = 0; i + 1 < names.size(); ++i) {
    if (const size_t equals = names[i].find('='); equals != std::string::npos)
      names[i].replace(equals + 1, std::string::npos, "*");
  }
  return join(names, "/");
}

LedgerPosition LedgerPosition::parse(const Json& json) {
  if (json.is_null()) return {};
  if (json["version"].integer() != kLedgerVersion)
    throw Error(Unsupported, "a newer bergy has written the list of loaded files", "upgrade bergy");
  const auto side_file = [](const Json& file) {
    return SideFile{file["name"].string(), file["entries"].integer(), file["crc32"].integer()};
  };
  return {json["commits"].integer(), json["branch"].string(), json.find_integer("afresh-at").value_or(0),
          transformed(json.elements(kSideFilesMember), side_file), transformed(json.elements("tail"), parse_entry)};
}

Json LedgerPosition::json() const {
  const auto side_file = [](const SideFile& file) {
    return Json().add("name", file.name).add("entries", file.entries).add("crc32", file.crc32);
  };
  Json json;
  json.add("version", kLedgerVersion).add("commits", commits).add("branch", branch);
  if (afresh_at != 0) json.add("afresh-at", afresh_at);
  return json.add(kSideFilesMember, json_array(side_files, side_file)).add("tail", json_array(tail, entry_json));
}

void LedgerPosition::each_entry(Storage& storage, const std::string& folder,
                                const std::function<void(LedgerEntry)>& visit) const {
  for (const SideFile& file : side_files) {
    const std::string lines = side_file_lines(storage, folder, file);
    for (size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1)
      visit(parse_entry(Json::parse(std::string_view(lines).substr(start, end - start))));
  }
  std::ranges::for_each(tail, visit);
}

void LedgerPosition::add(std::span<const LedgerEntry> entries, const Table& table, const std::string& folder,
                         NewFiles& files) {
  tail.insert(tail.end(), entries.begin(), entries.end());
  std::string lines;
  for (const LedgerEntry& entry : tail) lines += entry_json(entry).dump() + '\n';
  const std::string home = metadata_folder(table.metadata->location, table.metadata->properties);
  const bool has_moved = !side_files.empty() && normal_path(home) != normal_path(folder);
  if (lines.size() <= kMostTailBytes && !has_moved) return;

  int64_t count = std::ssize(std::exchange(tail, {}));
  for (; !side_files.empty(); side_files.pop_back()) {
    const SideFile& last = side_files.back();
    if (!has_moved && (last.entries >= kGrowth * count || last.entries + count > kMostMergedEntries)) break;
    lines.insert(0, side_file_lines(*table.storage, folder, last));
    count += last.entries;
  }
  const std::string bytes = std::string(kSideFileHeader) + compress(Codec::Zstd, lines);
  side_files.push_back({std::string(kSideFilePrefix) + table.runtime->random->uuid(), count, crc32(bytes)});
  files.write(join_path(home, side_files.back().name), bytes);
}

void Ledger::add(const LedgerEntry& entry) {
  files_[entry.id] = entry.state;
  if (entry.state.digest && entry.state.identity) identities_[*entry.state.identity] = entry.id;
  folders_.insert(join_path(parent_of(entry.pattern), ""));
}

const FileState* Ledger::find(const FileId& id) const {
  const auto found = files_.find(id);
  return found == files_.end() ? nullptr : &found->second;
}

const FileState* Ledger::find_identity(std::optional<uint64_t> identity) const {
  const auto found = identity ? identities_.find(*identity) : identities_.end();
  return found == identities_.end() ? nullptr : find(found->second);
}

bool Ledger::has_files_in(const std::string& real_folder) const {
  const std::string prefix = without_values(join_path(real_folder, ""));
  const auto within = folders_.lower_bound(prefix);
  return within != folders_.end() && within->starts_with(prefix);
}

}  // namespace bergy::stream
