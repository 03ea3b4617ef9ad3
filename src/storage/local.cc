// Storage on a local or mounted disk.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <system_error>

#include "base/errors.h"
#include "base/linux.h"
#include "base/parallel.h"
#include "bergy/storage.h"
#include "storage/paths.h"

namespace bergy {
namespace {

[[noreturn]] void fail_errno(std::string_view action, std::string_view path, int code = errno) {
  const std::string message = fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(code));
  switch (code) {
    case ENOENT:
    case ENOTDIR: throw Error(NotFound, message);
    case EEXIST: throw Error(AlreadyExists, message);
    case EACCES:
    case EPERM:
    case EROFS: throw Error(Denied, message, "check the owner and the permissions of the folder");
    case ENOSPC:
    case EDQUOT:
    case EFBIG: throw Error(Unavailable, message, "free some space and try again");
    default: throw Error(Unavailable, message);
  }
}

std::string local_path(const std::string& uri) {
  const auto [scheme, authority, path] = split_uri(uri);
  if (!scheme.empty() && scheme != "file") {
    fail(Unsupported, "cannot reach {}: {}:// storage is not a local disk", uri, scheme);
  }
  if (uri.find('\0') != std::string::npos) fail(InvalidInput, "a path holds a NUL byte");
  return authority.empty() || authority == "localhost" ? std::string(path) : fmt::format("{}{}", authority, path);
}

// Hadoop's local file system keeps a hidden checksum beside each file, and refuses a file that does not match it.
void remove_checksum(const std::string& path) {
  unlink(fmt::format("{}/.{}.crc", parent_of(path), file_name_of(path)).c_str());
}

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

class LocalInput final : public InputFile {
 public:
  // O_NONBLOCK, so that a pipe in a file's place is refused and not waited for.
  explicit LocalInput(std::string path)
      : path_(std::move(path)), fd_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    struct stat status{};
    if (fd_.get() < 0 || fstat(fd_.get(), &status) != 0) fail_errno("read", path_);
    if (!S_ISREG(status.st_mode)) fail(NotFound, "cannot read {}: it is not a file", path_);
    size_ = status.st_size;
  }

  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<char> out) const override {
    if (offset < 0 || offset > size_ - std::ssize(out)) fail(Corrupt, "{} ends too soon", path_);
    while (!out.empty()) {
      const ssize_t count = pread(fd_.get(), out.data(), out.size(), offset);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail_errno("read", path_);
      if (count == 0) fail(Corrupt, "{} ends too soon", path_);
      out = out.subspan(count);
      offset += count;
    }
  }

 private:
  std::string path_;
  Descriptor fd_;
  int64_t size_ = 0;
};

// Files and folders that have changed since the last sync. Syncing them together lets one flush of the disk serve all.
class Unsynced {
 public:
  void add(std::string_view path) {
    const std::lock_guard lock(mutex_);
    paths_.emplace(path);
  }

  // The lock is held throughout, so that nobody's sync returns while another thread is still syncing their files.
  void sync() {
    const std::lock_guard lock(mutex_);
    // Linux reports a failed write only once, perhaps to another thread, so that file fails every sync until it is
    // gone.
    std::erase_if(lost_, [](const auto& entry) { return access(entry.first.c_str(), F_OK) != 0; });
    if (!lost_.empty()) fail_errno("sync", lost_.begin()->first, lost_.begin()->second);
    const std::vector<std::string> paths(paths_.begin(), paths_.end());
    std::mutex noting;
    parallel_for(16, paths.size(), [&](size_t i) {
      const Descriptor fd(::open(paths[i].c_str(), O_RDONLY | O_CLOEXEC));
      if (fd.get() < 0 && errno == ENOENT) return;  // written, then discarded
      if (fd.get() < 0) fail_errno("sync", paths[i]);
      if (fsync(fd.get()) == 0 || errno == EINVAL) return;
      const int code = errno;
      const std::lock_guard turn(noting);
      if (struct stat status{}; fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode)) lost_[paths[i]] = code;
      fail_errno("sync", paths[i], code);
    });
    paths_.clear();
  }

 private:
  std::mutex mutex_;
  std::set<std::string> paths_;
  std::map<std::string, int> lost_;
};

class LocalOutput final : public OutputFile {
 public:
  LocalOutput(std::string path, Descriptor fd, std::shared_ptr<Unsynced> unsynced)
      : path_(std::move(path)), fd_(std::move(fd)), unsynced_(std::move(unsynced)) {}

  void write(std::string_view bytes) override {
    unflushed_ += bytes.size();
    while (!bytes.empty()) {
      const ssize_t count = ::write(fd_.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail_errno("write", path_);
      if (count > 0) bytes.remove_prefix(count);
    }
    if (unflushed_ >= size_t{8} << 20) start_writeback();
  }

  void close() override {
    start_writeback();
    if (::close(fd_.release()) != 0) fail_errno("write", path_);
    unsynced_->add(path_);
    unsynced_->add(parent_of(path_));
  }

 private:
  // Only a head start for the sync that follows; that is where errors show.
  void start_writeback() {
    start_writing_to_disk(fd_.get());
    unflushed_ = 0;
  }

  std::string path_;
  Descriptor fd_;
  std::shared_ptr<Unsynced> unsynced_;
  size_t unflushed_ = 0;
};

// A folder's entries, a page at a time. One that is not there has none.
class FolderReader {
 public:
  struct Page {
    std::vector<FileInfo> files;
    std::vector<std::string> folders;  // their names
  };

  explicit FolderReader(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  bool has_ended() const { return ended_; }

  // The pages grow, since many callers want only the first file.
  Page next_page() {
    Page page;
    page_size_ = std::min<size_t>(page_size_ * 8, 4096);
    for (size_t i = 0; i < page_size_; ++i) {
      const char* name = next_name();
      if (!name) break;
      struct stat status{};
      if (fstatat(dirfd(folder_.get()), name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT) continue;
        fail_errno("list", path_);
      }
      const Millis modified = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000;
      if (S_ISREG(status.st_mode)) page.files.push_back({join_path(path_, name), status.st_size, modified});
      if (S_ISDIR(status.st_mode)) page.folders.emplace_back(name);
    }
    return page;
  }

 private:
  // Null at the end.
  const char* next_name() {
    if (!folder_) folder_.reset(opendir(local_path(path_).c_str()));
    if (!folder_ && errno != ENOENT && errno != ENOTDIR) fail_errno("list", path_);
    for (errno = 0; const dirent* entry = folder_ ? readdir(folder_.get()) : nullptr;) {
      if (const std::string_view name = entry->d_name; name != "." && name != "..") return entry->d_name;
    }
    if (errno != 0) fail_errno("list", path_);
    ended_ = true;
    return nullptr;
  }

  std::string path_;
  std::unique_ptr<DIR, int (*)(DIR*)> folder_{nullptr, closedir};
  size_t page_size_ = 2;
  bool ended_ = false;
};

class LocalStorage final : public Storage {
 public:
  std::unique_ptr<InputFile> open(const std::string& path) override {
    return std::make_unique<LocalInput>(local_path(path));
  }

  std::unique_ptr<OutputFile> create(const std::string& uri) override {
    const std::string path = local_path(uri);
    const auto attempt = [&] { return ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666); };
    int fd = attempt();
    if (fd < 0 && errno == ENOENT) {
      make_folder(std::string(parent_of(path)));
      fd = attempt();
    }
    if (fd < 0) fail_errno("create", path);
    return std::make_unique<LocalOutput>(path, Descriptor(fd), unsynced_);
  }

  void sync() override { unsynced_->sync(); }

  std::vector<RemoveFailure> remove(std::span<const std::string> uris) override {
    std::vector<RemoveFailure> failures;
    for (const std::string& uri : uris) {
      std::string path;
      try {
        path = local_path(uri);
      } catch (const Error& error) {
        failures.push_back({uri, error.message});
        continue;
      }
      if (std::remove(path.c_str()) != 0 && errno != ENOENT) {  // an empty folder goes too
        failures.push_back({uri, std::generic_category().message(errno)});
        continue;
      }
      remove_checksum(path);
    }
    return failures;
  }

  // Looking at each file takes longer than all else, so several folders are read at once.
  void list(const std::string& folder, const std::function<bool(const FileInfo&)>& visit) override {
    constexpr size_t kFoldersAtOnce = 16, kWorthThreads = 4;
    std::vector<FolderReader> waiting;
    waiting.emplace_back(folder);
    while (!waiting.empty()) {
      const auto start = waiting.end() - static_cast<ptrdiff_t>(std::min(kFoldersAtOnce, waiting.size()));
      std::vector<FolderReader> round(std::make_move_iterator(start), std::make_move_iterator(waiting.end()));
      waiting.erase(start, waiting.end());
      std::vector<FolderReader::Page> pages(round.size());
      parallel_for(round.size() < kWorthThreads ? 1 : allowed_cores(), round.size(),
                   [&](size_t i) { pages[i] = round[i].next_page(); });
      for (size_t i = 0; i < round.size(); ++i) {
        if (!std::ranges::all_of(pages[i].files, std::cref(visit))) return;
        for (const std::string& name : pages[i].folders) waiting.emplace_back(join_path(round[i].path(), name));
      }
      // They go on first, so that few folders are open at a time.
      for (FolderReader& reader : round) {
        if (!reader.has_ended()) waiting.push_back(std::move(reader));
      }
    }
  }

  std::vector<std::string> folders(const std::string& folder) override {
    std::vector<std::string> names;
    for (FolderReader reader(folder); !reader.has_ended();)
      std::ranges::move(reader.next_page().folders, std::back_inserter(names));
    std::ranges::sort(names);
    return names;
  }

  bool publish(const std::string& uri, std::string_view bytes) override {
    const std::string path = local_path(uri);
    const std::string draft = write_draft(path, bytes);
    // NFS has no rename that refuses to replace, and some other file systems have no links.
    if (!rename_unless_taken(draft, path)) {
      const int code = errno == EINVAL && link(draft.c_str(), path.c_str()) == 0 ? 0 : errno;
      unlink(draft.c_str());
      if (code == EEXIST) return false;
      if (code != 0) fail_errno("create", path, code);
    }
    try {
      sync_folder_of(path);
    } catch (const Error& error) {
      throw Error(CommitUnknown, error.message, error.hint);
    }
    return true;
  }

  void replace(const std::string& uri, std::string_view bytes) override {
    const std::string path = local_path(uri);
    const std::string draft = write_draft(path, bytes);
    remove_checksum(path);
    if (rename(draft.c_str(), path.c_str()) != 0) {
      const int code = errno;
      unlink(draft.c_str());
      fail_errno("replace", path, code);
    }
    sync_folder_of(path);
  }

 private:
  // Writes a hidden file beside `path`, so that it is whole and on disk before it takes that name. A
  // TemporaryFile would not do: it may lie on another disk, and cannot be given a name.
  std::string write_draft(const std::string& path, std::string_view bytes) {
    static std::atomic<int64_t> count = 0;
    while (true) {
      std::string draft = fmt::format("{}/.{}-{}.tmp", parent_of(path), getpid(), count++);
      try {
        write(draft, bytes);
        sync();
        return draft;
      } catch (const Error& error) {
        if (error.kind == AlreadyExists) continue;  // another machine's, or left by a crash
        unlink(draft.c_str());
        throw;
      }
    }
  }

  void sync_folder_of(const std::string& path) {
    unsynced_->add(parent_of(path));
    sync();
  }

  void make_folder(const std::string& path) {
    const std::string parent(parent_of(path));
    if (access(parent.c_str(), F_OK) != 0 && parent != path) make_folder(parent);
    if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) fail_errno("create the folder", path);
    unsynced_->add(parent);
  }

  std::shared_ptr<Unsynced> unsynced_ = std::make_shared<Unsynced>();
};

}  // namespace

std::shared_ptr<Storage> local_storage() { return std::make_shared<LocalStorage>(); }

}  // namespace bergy
