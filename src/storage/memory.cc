// Storage that lasts as long as the process.
#include <algorithm>
#include <map>
#include <mutex>

#include "base/errors.h"
#include "bergy/storage.h"
#include "storage/paths.h"

namespace bergy {
namespace {

class MemoryInput final : public InputFile {
 public:
  MemoryInput(std::string path, std::shared_ptr<const std::string> bytes)
      : path_(std::move(path)), bytes_(std::move(bytes)) {}

  int64_t size() const override { return std::ssize(*bytes_); }

  void read(int64_t offset, std::span<char> out) const override {
    if (offset < 0 || offset > size() - std::ssize(out)) fail(Corrupt, "{} ends too soon", path_);
    bytes_->copy(out.data(), out.size(), offset);
  }

 private:
  std::string path_;
  std::shared_ptr<const std::string> bytes_;
};

// The file appears when it is closed, as on an object store.
class MemoryOutput final : public OutputFile {
 public:
  explicit MemoryOutput(std::function<void(std::string)> publish) : publish_(std::move(publish)) {}
  void write(std::string_view bytes) override { bytes_ += bytes; }
  void close() override { publish_(std::move(bytes_)); }

 private:
  std::function<void(std::string)> publish_;
  std::string bytes_;
};

class MemoryStorage final : public Storage, public std::enable_shared_from_this<MemoryStorage> {
 public:
  explicit MemoryStorage(std::shared_ptr<Clock> clock) : clock_(std::move(clock)) {}

  std::unique_ptr<InputFile> open(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    const auto found = files_.find(path);
    if (found == files_.end()) fail(NotFound, "cannot read {}: there is no such file", path);
    return std::make_unique<MemoryInput>(path, found->second.bytes);
  }

  std::unique_ptr<OutputFile> create(const std::string& path) override {
    const std::lock_guard lock(mutex_);
    if (files_.contains(path)) fail(AlreadyExists, "cannot create {}: it exists", path);
    return std::make_unique<MemoryOutput>([self = shared_from_this(), path](std::string bytes) {
      const std::lock_guard publishing(self->mutex_);
      File file{std::make_shared<const std::string>(std::move(bytes)), self->clock_->now()};
      if (!self->files_.emplace(path, std::move(file)).second) fail(AlreadyExists, "cannot create {}: it exists", path);
    });
  }

  void sync() override {}

  std::vector<RemoveFailure> remove(std::span<const std::string> paths) override {
    const std::lock_guard lock(mutex_);
    for (const std::string& path : paths) files_.erase(path);
    return {};
  }

  void list(const std::string& folder, const std::function<bool(const FileInfo&)>& visit) override {
    const std::string prefix = join_path(folder, "");
    std::vector<FileInfo> found;
    {
      const std::lock_guard lock(mutex_);
      for (auto at = files_.lower_bound(prefix); at != files_.end() && at->first.starts_with(prefix); ++at) {
        found.push_back({at->first, std::ssize(*at->second.bytes), at->second.modified});
      }
    }
    for (const FileInfo& file : found) {
      if (!visit(file)) return;
    }
  }

  bool publish(const std::string& path, std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    return files_.emplace(path, File{std::make_shared<const std::string>(bytes), clock_->now()}).second;
  }

  void replace(const std::string& path, std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    files_[path] = {std::make_shared<const std::string>(bytes), clock_->now()};
  }

 private:
  struct File {
    std::shared_ptr<const std::string> bytes;
    Millis modified = 0;
  };

  std::shared_ptr<Clock> clock_;
  std::mutex mutex_;
  std::map<std::string, File> files_;
};

}  // namespace

std::shared_ptr<Storage> memory_storage(std::shared_ptr<Clock> clock) {
  return std::make_shared<MemoryStorage>(std::move(clock));
}

}  // namespace bergy
