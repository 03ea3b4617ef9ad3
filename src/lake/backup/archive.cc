#include "lake/backup/archive.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/transformed.h"
#include "lake/copy/mover.h"
#include "storage/paths.h"

namespace bergy {
namespace {

constexpr std::string_view kDoomedPart = "-doomed.jsonl", kSweptPart = "-swept.jsonl";
constexpr Millis kFlushEvery = 1000;  // so much work is lost to a kill
constexpr const char* kDamageHint = "back up again with --recheck, which copies anew what the tables still have";

bool is_of_sweep(const std::string& part) { return part.ends_with(kDoomedPart) || part.ends_with(kSweptPart); }

class Nowhere final : public OutputFile {
 public:
  void write(std::string_view /*bytes*/) override {}
  void close() override {}
};

}  // namespace

// A file that is read from start to end is checked on the way. Any other read has all of it checked first.
class Archive::Input final : public InputFile {
 public:
  Input(std::shared_ptr<Archive> archive, std::string key)
      : archive_(std::move(archive)), key_(std::move(key)), stored_(archive_->find(key_)) {
    file_ = archive_->place_.storage->open(archive_->place_.path_of(stored_.object));
    if (file_->size() != stored_.size) fail_damaged("size");
  }

  int64_t size() const override { return stored_.size; }
  bool is_remote() const override { return file_->is_remote(); }

  void read(int64_t offset, std::span<char> out) const override {
    file_->read(offset, out);
    const std::lock_guard lock(mutex_);
    if (offset != checked_) return void(archive_->verify(key_));
    crc_ = crc32({out.data(), out.size()}, crc_);
    checked_ += std::ssize(out);
    if (checked_ == stored_.size && crc_ != stored_.crc) fail_damaged("checksum");
  }

 private:
  [[noreturn]] void fail_damaged(std::string_view what) const {
    throw Error(Corrupt,
                fmt::format("{} does not have its recorded {}; it is the copy of {}",
                            archive_->place_.path_of(stored_.object), what, key_.substr(key_.find(' ') + 1)),
                kDamageHint);
  }

  std::shared_ptr<Archive> archive_;
  std::string key_;
  Stored stored_;
  std::unique_ptr<InputFile> file_;
  mutable std::mutex mutex_;
  mutable int64_t checked_ = 0;
  mutable uint32_t crc_ = 0;
};

class Archive::Output final : public OutputFile {
 public:
  Output(std::shared_ptr<Archive> archive, std::string key) : archive_(std::move(archive)), key_(std::move(key)) {
    stored_.object = fmt::format("files/{}/{:08}", archive_->run_, ++archive_->written_);
    file_ = archive_->place_.storage->create(archive_->place_.path_of(stored_.object));
  }

  void write(std::string_view bytes) override {
    stored_.crc = crc32(bytes, stored_.crc);
    stored_.size += std::ssize(bytes);
    file_->write(bytes);
  }

  void close() override {
    file_->close();
    archive_->add(key_, stored_);
  }

 private:
  std::shared_ptr<Archive> archive_;
  std::string key_;
  Stored stored_;
  std::unique_ptr<OutputFile> file_;
};

class Archive::Files final : public Storage {
 public:
  Files(std::shared_ptr<Archive> archive, std::string table) : archive_(std::move(archive)), table_(std::move(table)) {}

  std::unique_ptr<InputFile> open(const std::string& path) override {
    return std::make_unique<Input>(archive_, key_of(table_, path));
  }
  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return std::make_unique<Output>(archive_, key_of(table_, path));
  }
  void sync() override { archive_->flush(); }
  // Only a sweep knows what the other moments need.
  std::vector<RemoveFailure> remove(std::span<const std::string> /*paths*/) override { return {}; }
  void list(const std::string& /*folder*/, const std::function<bool(const FileInfo&)>& /*visit*/) override {}
  int requests_in_flight(const std::string& /*path*/) override {
    return archive_->place_.storage->requests_in_flight(archive_->place_.folder);
  }

 private:
  std::shared_ptr<Archive> archive_;
  std::string table_;
};

Archive::Archive(BackupPlace place)
    : place_(std::move(place)), run_(place_.new_id()), flushed_at_(place_.runtime->clock->now()) {
  for (;;) try {
      read_index();
      return;
    } catch (const Error& error) {
      if (error.kind != NotFound) throw;  // else a prune has just replaced a part of it
    }
}

Json Archive::entry_of(const std::string& key, const Stored& stored) {
  const size_t space = key.find(' ');
  return Json::Array{key.substr(0, space), key.substr(space + 1), stored.object, stored.size, int64_t{stored.crc}};
}

void Archive::read_index() {
  parts_ = transformed(place_.list("index"), &FileInfo::path);
  for (const FileInfo& file : place_.list("files")) objects_[file.path] = file;
  std::vector<std::pair<std::string, Json>> records;
  for (const std::string& part : parts_) try {
      const Json& record = records.emplace_back(part, place_.read(part)).second;
      for (const Json& object : record.elements("doomed")) doomed_.insert(object.string());
      if (part.ends_with(kSweptPart)) last_sweep_ = part;
    } catch (const Error& error) {
      if (error.kind != Corrupt) throw;
      damage_.push_back(error);
    }
  // Of two copies of a file the newer one counts, unless only the other can be relied on.
  const auto rank = [&](const Stored& s) {
    return std::tuple(is_usable(s), objects_.contains(s.object), std::string_view(s.object));
  };
  for (const auto& [part, record] : records) {
    if (!is_of_sweep(part) && record.find_string("after").value_or("") != last_sweep_) is_closed_ = false;
    for (const Json& entry : record.elements("files")) {
      const Json::Array& cells = entry.array();
      if (cells.size() != 5 || !cells[2].string().starts_with("files/") ||
          cells[2].string().find("..") != std::string::npos)
        fail(Corrupt, "{} has an entry that names no file of the backup", place_.path_of(part));
      Stored stored{cells[2].string(), cells[3].integer(), static_cast<uint32_t>(cells[4].integer())};
      Stored& known = index_[key_of(cells[0].string(), cells[1].string())];
      if (rank(known) < rank(stored)) known = std::move(stored);
    }
  }
  is_closed_ = is_closed_ && damage_.empty() &&
               std::ranges::all_of(index_, [&](const auto& entry) { return is_usable(entry.second); });
}

bool Archive::is_usable(const Stored& stored) const {
  const auto object = objects_.find(stored.object);
  return object != objects_.end() && object->second.size == stored.size && !doomed_.contains(stored.object);
}

bool Archive::has(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = index_.find(key);
  return found != index_.end() && is_usable(found->second);
}

Archive::Stored Archive::find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (const auto found = index_.find(key); found != index_.end()) return found->second;
  throw Error(NotFound, fmt::format("the backup in {} lacks {}", place_.folder, key.substr(key.find(' ') + 1)),
              kDamageHint);
}

int64_t Archive::verify(const std::string& key) {
  const Stored stored = find(key);
  if (const std::lock_guard lock(mutex_); verified_.contains(stored.object)) return stored.size;
  Nowhere nowhere;
  copy_file(Input(shared_from_this(), key), nowhere, *place_.runtime);
  const std::lock_guard lock(mutex_);
  verified_.insert(stored.object);
  return stored.size;
}

std::shared_ptr<Storage> Archive::storage_of(const std::string& table) {
  return std::make_shared<Files>(shared_from_this(), table);
}

void Archive::add(const std::string& key, Stored stored) {
  const Millis now = place_.runtime->clock->now();
  {
    const std::lock_guard lock(mutex_);
    unflushed_.push_back(entry_of(key, stored));
    objects_[stored.object] = {stored.object, stored.size, now};
    index_[key] = std::move(stored);
    if (now - flushed_at_ < kFlushEvery) return;
    flushed_at_ = now;
  }
  flush();
}

void Archive::flush() {
  const std::lock_guard turn(flushing_);
  std::unique_lock copying(mutex_);
  Json::Array entries = unflushed_;
  copying.unlock();
  if (entries.empty()) return;
  const auto count = std::ssize(entries);
  place_.storage->sync();
  place_.write(fmt::format("index/{}.jsonl", place_.new_id()),
               Json::Object{{"after", last_sweep_}, {"files", std::move(entries)}});
  const std::lock_guard lock(mutex_);
  unflushed_.erase(unflushed_.begin(), unflushed_.begin() + count);
}

bool Archive::is_undisturbed() const {
  std::vector<std::string> then = parts_, now = transformed(place_.list("index"), &FileInfo::path);
  for (auto* parts : {&then, &now}) std::erase_if(*parts, std::not_fn(is_of_sweep));
  return then == now;
}

Archive::Swept Archive::sweep(const std::unordered_set<std::string>& needed, Millis spared_since,
                              const std::function<void()>& confirm, bool dry_run) {
  auto unneeded = objects_;
  Json::Array kept, given_up;
  for (const auto& [key, stored] : index_) {
    // A manifest that is spared might name files that are not.
    const bool is_spared =
        is_usable(stored) && objects_.at(stored.object).modified > spared_since && !key.ends_with(".avro");
    if (!needed.contains(key) && !is_spared) {
      given_up.emplace_back(stored.object);  // even if it is too young to be deleted, it leaves the index
      continue;
    }
    kept.push_back(entry_of(key, stored));
    unneeded.erase(stored.object);
  }
  Swept swept;
  std::vector<std::string> doomed;
  std::set<std::string> folders;
  for (const auto& [object, file] : unneeded) {
    if (file.modified > spared_since) continue;
    doomed.push_back(object);
    folders.insert(place_.path_of(parent_of(object)));
    swept = {swept.files + 1, swept.bytes + file.size};
  }
  if (dry_run || (doomed.empty() && parts_.size() < 2)) return swept;
  const std::string notice = fmt::format("index/{}{}", run_, kDoomedPart);
  given_up.insert(given_up.end(), doomed.begin(), doomed.end());
  place_.write(notice, Json::Object{{"doomed", std::move(given_up)}});
  try {
    confirm();
  } catch (const Error&) {
    place_.remove({notice});
    throw;
  }
  place_.remove(doomed);
  place_.storage->remove(std::vector(folders.begin(), folders.end()));  // if they are empty
  place_.write(fmt::format("index/{}{}", run_, kSweptPart), Json::Object{{"files", std::move(kept)}});
  place_.remove(parts_);
  place_.remove({notice});
  return swept;
}

}  // namespace bergy
