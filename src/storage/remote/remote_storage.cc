// A whole Storage, made of few of a store's requests, and in bounded memory.

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "base/errors.h"
#include "base/parallel.h"
#include "format/properties.h"
#include "storage/paths.h"
#include "storage/remote/store.h"

namespace bergy {
namespace {

// Puts "cannot <action> <path>: " before the errors of `work`.
template <class Work>
auto trying_to(std::string_view action, std::string_view path, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind == Interrupted) throw;
    // What follows a `?` is part of the name here, but whoever pasted it may have meant a signature.
    const size_t query = path.find('?');
    throw Error(error.kind,
                fmt::format("cannot {} {}{}: {}", action, path.substr(0, query),
                            query == std::string_view::npos ? "" : "?...", error.message),
                error.hint);
  }
}

// Without a `recorded_size`, asks for the size at once. With one, makes no request until it must.
class RemoteInput final : public InputFile {
 public:
  RemoteInput(std::shared_ptr<Store> store, std::string path, std::optional<int64_t> recorded_size)
      : store_(std::move(store)), path_(std::move(path)), recorded_size_(recorded_size.value_or(0)) {
    if (!recorded_size) size_ = trying_to("read", path_, [&] { return store_->size(path_); });
  }

  int64_t size() const override {
    const std::lock_guard lock(mutex_);
    if (!size_) size_ = trying_to("read", path_, [&] { return fetch_tail(); });
    return *size_;
  }

  void read(int64_t offset, std::span<char> out) const override {
    if (offset < 0 || offset > INT64_MAX - std::ssize(out)) fail(Corrupt, "{} ends too soon", path_);
    out = out.first(out.size() - copy_from_tail(offset, out));
    if (out.empty()) return;
    const std::string bytes =
        trying_to("read", path_, [&] { return store_->get(path_, Span{offset, std::ssize(out)}); });
    if (bytes.size() != out.size()) fail(Corrupt, "{} ends too soon", path_);
    std::ranges::copy(bytes, out.begin());
  }

  bool is_remote() const override { return true; }

 private:
  // Whoever wants the size wants the footer next, and of a small file the rest too. One request brings them, and by
  // asking for a byte too many, shows whether the recorded size is true.
  int64_t fetch_tail() const {
    constexpr int64_t kSmallFile = 1 << 20;
    constexpr int64_t kFooter = 128 << 10;
    const int64_t recorded = std::clamp<int64_t>(recorded_size_, 0, INT64_MAX / 2);
    const int64_t offset = recorded <= kSmallFile ? 0 : recorded - kFooter;
    std::string bytes = store_->get(path_, Span{offset, recorded - offset + 1});
    if (offset + std::ssize(bytes) != recorded) return store_->size(path_);
    tail_ = std::move(bytes);
    return recorded;
  }

  // Fills as much of the end of `out` as the tail holds, and says how much that is.
  size_t copy_from_tail(int64_t offset, std::span<char> out) const {
    const std::lock_guard lock(mutex_);
    if (!size_) return 0;
    const int64_t end = offset + std::ssize(out);
    if (end > *size_) fail(Corrupt, "{} ends too soon", path_);
    const int64_t tail_start = *size_ - std::ssize(tail_);
    const int64_t start = std::max(offset, tail_start);
    return start < end ? tail_.copy(out.data() + (start - offset), end - start, start - tail_start) : 0;
  }

  std::shared_ptr<Store> store_;
  std::string path_;
  int64_t recorded_size_;
  mutable std::mutex mutex_;
  mutable std::optional<int64_t> size_;  // as the store has confirmed it
  mutable std::string tail_;
};

// Whether the file is there, and has `bytes` from `offset` to its end.
bool file_ends_with(Store& store, const std::string& path, int64_t offset, std::string_view bytes) {
  try {
    return store.get(path, Span{offset, std::ssize(bytes) + 1}) == bytes;
  } catch (const Error& error) {
    if (error.kind != NotFound) throw;
    return false;
  }
}

// The file appears when it is closed, and only then is AlreadyExists thrown.
class RemoteOutput final : public OutputFile {
 public:
  RemoteOutput(std::shared_ptr<Store> store, std::string path) : store_(std::move(store)), path_(std::move(path)) {}

  ~RemoteOutput() override {
    sending_.clear();  // waits for them
    try {
      if (upload_) upload_->abort();
    } catch (...) {  // NOLINT(bugprone-empty-catch): no reader sees the parts that are left
    }
  }

  void write(std::string_view bytes) override {
    guarded([&] {
      while (!bytes.empty()) {
        // Only once more follows, so that the last part is never empty.
        if (buffer_.size() == part_size()) send_part();
        const std::string_view taken = bytes.substr(0, part_size() - buffer_.size());
        buffer_ += taken;
        bytes.remove_prefix(taken.size());
      }
    });
  }

  void close() override {
    guarded([&] {
      wait_until(0);
      const Written written =
          upload_ ? upload_->finish(parts_, offset_, buffer_) : store_->put(path_, buffer_, WriteMode::Create);
      if (written == Written::Exists) fail(AlreadyExists, "it exists");
      if (written == Written::Unsure && !file_ends_with(*store_, path_, offset_, buffer_)) {
        fail(AlreadyExists, "it exists, or another process ended its upload");
      }
      upload_.reset();
      buffer_ = std::string();
    });
  }

 private:
  // After a failure a part is missing, so the file must never be finished, whatever the caller does.
  void guarded(const std::function<void()>& work) {
    if (failure_) std::rethrow_exception(failure_);
    try {
      trying_to("write", path_, work);
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }

  // R2 takes only parts of one size, and S3 only 10,000 of them. So they stay alike for long, and then grow.
  size_t part_size() {
    constexpr int kAlike = 5'000, kStep = 250, kMostGrowth = 21;
    constexpr size_t kLargest = size_t{1} << 30;
    if (part_size_ == 0) part_size_ = store_->part_size(path_);
    if (parts_ < kAlike || part_size_ >= kLargest) return part_size_;
    return std::min(part_size_ * std::min(2 + (parts_ - kAlike) / kStep, kMostGrowth), kLargest);
  }

  void send_part() {
    if (!upload_) upload_ = store_->start_upload(path_);
    wait_until(upload_->parts_at_once() - 1);
    const int64_t offset = std::exchange(offset_, offset_ + std::ssize(buffer_));
    sending_.push_back(std::async(
        std::launch::async,
        [this, part = parts_++, offset, bytes = std::exchange(buffer_, {})] { upload_->add(part, offset, bytes); }));
    buffer_.reserve(part_size());
  }

  void wait_until(size_t parts_left) {
    for (; sending_.size() > parts_left; sending_.pop_front()) sending_.front().get();
  }

  std::shared_ptr<Store> store_;
  std::string path_;
  std::string buffer_;
  int64_t offset_ = 0;  // of the buffer
  size_t part_size_ = 0;
  int parts_ = 0;
  std::unique_ptr<Upload> upload_;
  std::deque<std::future<void>> sending_;
  std::exception_ptr failure_;
};

// A page of a listing that is still to be fetched.
struct ListCursor {
  std::string folder;
  std::string token;
  std::set<size_t> earlier;  // hashes of the tokens so far

  // False after the last page.
  bool advance(const Page& page) {
    token = page.next;
    if (!token.empty() && !earlier.insert(std::hash<std::string>()(token)).second)
      trying_to("list", folder, [] { fail(Unavailable, "the store's pages go round in a circle"); });
    return !token.empty();
  }
};

class RemoteStorage final : public Storage {
 public:
  RemoteStorage(std::shared_ptr<Store> store, StoreContext context)
      : store_(std::move(store)), context_(std::move(context)) {}

  std::unique_ptr<InputFile> open(const std::string& path) override {
    return std::make_unique<RemoteInput>(store_, path, std::nullopt);
  }
  std::unique_ptr<InputFile> open_sized(const std::string& path, int64_t size) override {
    return std::make_unique<RemoteInput>(store_, path, size);
  }
  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return std::make_unique<RemoteOutput>(store_, path);
  }
  void sync() override {}

  std::string read(const std::string& path) override {
    return trying_to("read", path, [&] { return store_->get(path, std::nullopt); });
  }

  int requests_in_flight(const std::string& path) override {
    const int64_t wanted = integer_property(context_.properties(path), "io.requests-in-flight", 1).value_or(32);
    return static_cast<int>(std::min<int64_t>(wanted, 256));
  }

  std::vector<RemoveFailure> remove(std::span<const std::string> paths) override {
    const auto batches = batches_of(paths);
    std::mutex mutex;
    std::vector<RemoveFailure> failures;
    std::optional<Error> outage;  // once the store is out of reach, the other batches do not each wait for it
    parallel_for(paths.empty() ? 1 : requests_in_flight(paths[0]), batches.size(), [&](size_t i) {
      try {
        if (const std::lock_guard lock(mutex); outage) throw Error(*outage);
        const auto refused = store_->remove(batches[i]);
        const std::lock_guard lock(mutex);
        failures.insert(failures.end(), refused.begin(), refused.end());
      } catch (const Error& error) {
        const std::lock_guard lock(mutex);
        if (error.kind == Unavailable) outage = error;
        for (const std::string& path : batches[i]) failures.push_back({path, error.message});
      }
    });
    return failures;
  }

  // Where folders are real, each needs requests of its own, and those of several folders overlap.
  void list(const std::string& folder, const std::function<bool(const FileInfo&)>& visit) override {
    const int width = requests_in_flight(folder);
    std::vector<ListCursor> waiting = {{join_path(folder, "")}};
    while (!waiting.empty()) {
      const auto end = std::make_move_iterator(waiting.end());
      std::vector<ListCursor> round(end - std::min<int64_t>(width, std::ssize(waiting)), end);
      waiting.resize(waiting.size() - round.size());
      std::vector<Page> pages(round.size());
      parallel_for(width, round.size(), [&](size_t i) { pages[i] = fetch(round[i], true); });
      for (size_t i = 0; i < round.size(); ++i) {
        for (FileInfo& file : pages[i].files) {
          file.path.insert(0, round[i].folder);
          // A key that ends in a slash is some tool's marker of a folder.
          if (!file.path.ends_with('/') && !visit(file)) return;
        }
        for (const std::string& name : pages[i].folders) waiting.push_back({round[i].folder + name + "/"});
        if (round[i].advance(pages[i])) waiting.push_back(std::move(round[i]));
      }
    }
  }

  std::vector<std::string> folders(const std::string& folder) override {
    std::set<std::string> names;
    ListCursor cursor{join_path(folder, "")};
    Page page;
    do {
      page = fetch(cursor, false);
      names.insert(page.folders.begin(), page.folders.end());
    } while (cursor.advance(page));
    names.erase("");
    return {names.begin(), names.end()};
  }

  bool publish(const std::string& path, std::string_view bytes) override {
    return trying_to("create", path, [&] {
      try {
        const Written written = store_->put(path, bytes, WriteMode::Commit);
        if (written != Written::Unsure) return written == Written::Done;
      } catch (const Error& error) {
        if (error.kind != CommitUnknown) throw;
      }
      // Whether or not the first attempt lands, the name is taken once; by whom, the contents tell.
      try {
        return store_->put(path, bytes, WriteMode::Create) == Written::Done || store_->get(path, std::nullopt) == bytes;
      } catch (const Error& error) {
        throw Error(CommitUnknown, fmt::format("it may or may not have been created: {}", error.message));
      }
    });
  }

  void replace(const std::string& path, std::string_view bytes) override {
    trying_to("write", path, [&] {
      if (store_->put(path, bytes, WriteMode::Replace) != Written::Done && !file_ends_with(*store_, path, 0, bytes)) {
        fail(Unavailable, "the store did not replace it");
      }
    });
  }

 private:
  Page fetch(const ListCursor& cursor, bool deep) {
    return trying_to("list", cursor.folder, [&] { return store_->list(cursor.folder, deep, cursor.token); });
  }

  std::vector<std::vector<std::string>> batches_of(std::span<const std::string> paths) {
    // A store works through a batch one file after another, so several small ones end sooner than a large one.
    constexpr size_t kWorthARequest = 100;
    const size_t share = paths.empty() ? 0 : paths.size() / requests_in_flight(paths[0]) + 1;
    const size_t largest = std::min(std::max(share, kWorthARequest), store_->largest_removal());
    std::vector<std::vector<std::string>> batches;
    std::map<std::tuple<std::string_view, std::string_view, Properties>, size_t> filling;
    for (const std::string& path : paths) {
      const Uri uri = split_uri(path);
      const auto [at, fresh] = filling.try_emplace({uri.scheme, uri.authority, context_.properties(path)});
      if (fresh || batches[at->second].size() == largest) {
        at->second = batches.size();
        batches.emplace_back();
      }
      batches[at->second].push_back(path);
    }
    return batches;
  }

  std::shared_ptr<Store> store_;
  StoreContext context_;
};

}  // namespace

std::shared_ptr<Storage> remote_storage(std::shared_ptr<Store> store, StoreContext context) {
  return std::make_shared<RemoteStorage>(std::move(store), std::move(context));
}

}  // namespace bergy
