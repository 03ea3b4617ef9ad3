#include "ingest/folder/folder.h"

#include <algorithm>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/url_secrets.h"
#include "bergy/util/text.h"
#include "format/types.h"
#include "ingest/folder/gaps.h"
#include "ingest/folder/reading.h"
#include "ingest/messages.h"
#include "ingest/stream/delivery.h"
#include "scan/stream_positions.h"
#include "storage/paths.h"

namespace bergy::stream {
namespace {

// A wave is the files that are read side by side, into memory.
constexpr size_t kMostFilesInWave = 256;
constexpr int64_t kMostBytesInWave = 64 << 20;
constexpr int kMostDownloads = 16;
constexpr size_t kMostFilesInCommit = 100'000;

RowEvents upserts_of(const Batch& marked, size_t columns) {
  RowEvents events{slice_columns(marked, 0, columns), std::vector(row_count(marked), Op::Upsert)};
  events.may_lack_when_new = true;
  const Field marks = optional_field(0, "marks", Kind::Binary);
  for (const Row& row : rows_of({&marks, 1}, slice_columns(marked, columns, 1)))
    events.lacking.push_back(row[0].bytes());
  if (std::ranges::all_of(events.lacking, &std::string::empty)) events.lacking.clear();
  return events;
}

using Mode = FileReading::Mode;

class FolderSource final : public Source {
 public:
  FolderSource(const SourceRequest& request, FolderOptions options)
      : request_(request),
        options_(std::move(options)),
        runtime_(*request.context.runtime),
        name_{request.space, request.table},
        wave_bytes_(std::min(runtime_.memory_limit / 16, kMostBytesInWave)),
        is_afresh_(request.afresh) {
    check_input_options(request.input, request.context);
  }

  std::string name() const override { return kFilesStream; }
  std::vector<Name> tables() const override { return {name_}; }
  Lag lag() override { return {watch_.backlog() + std::ssize(delivered_), "file", watch_.changed()}; }

  void seek(const Positions& positions) override {
    delivered_.clear();
    next_.reset();
    const Json& position = positions.at(name_);
    is_afresh_ = is_afresh_ && position.is_null();
    if (!is_loaded_ || !is_ours(position)) load_ledger(position);
    watch_.look();
    has_looked_ = true;
    has_waited_ = false;
  }

  bool read(Delivery& delivery) override {
    if (!std::exchange(has_looked_, false) && watch_.ready.empty()) must_look_ ? watch_.look() : watch_.look_if_due();
    if (request_.once && !std::exchange(has_waited_, true)) watch_.wait_for_writers();
    if (std::exchange(must_look_, false)) check_gaps();  // a file has gone or changed
    if (!delivery.find(name_) && !create_table(delivery)) return watch_.ready.empty();
    check_layout(*delivery.find(name_), request_.layout, !request_.layout.key.empty());
    for (bool goes_on = true; goes_on && !watch_.ready.empty();)
      goes_on = read_wave(delivery) && !delivery.is_due() && delivered_.size() < kMostFilesInCommit;
    if (!delivered_.empty() || !gaps_.empty() || is_afresh_) set_position(delivery);
    return watch_.ready.empty() && !must_look_;
  }

  void acknowledge() override {
    if (!next_) return;
    position_ = *std::exchange(next_, std::nullopt);
    for (const LedgerEntry& entry : std::exchange(delivered_, {})) ledger_.add(entry);
    watch_.touched.clear();
    gaps_.clear();
    is_afresh_ = false;
  }

 private:
  // Of a file that had begun to flow into a delivery when it failed.
  struct Failure {
    LedgerEntry file;
    Error error;
    Mode mode;
  };

  void load_ledger(const Json& position) {
    is_loaded_ = false;
    ledger_ = {};
    watch_.touched.clear();
    position_ = LedgerPosition::parse(position);
    with_table([&](const Table& table) {
      position_.each_entry(*table.storage, side_folder(table), [&](const LedgerEntry& entry) { ledger_.add(entry); });
    });
    check_gaps();
    is_loaded_ = true;
  }

  // For reading side files, which an expiry may delete once the table has moved on.
  void with_table(const std::function<void(const Table&)>& read) const {
    if (is_afresh_ || !options_.catalog->type_of(name_)) return;
    const Table table = options_.catalog->load(name_);
    try {
      read(table);
    } catch (const Error& error) {
      if (error.kind != NotFound || options_.catalog->is_current(table)) throw;
      fail(Unavailable, "{} has changed while its list of loaded files was read", to_string(name_));
    }
  }

  // If it has not, another process has committed, and the loop will seek again.
  bool has_our_position(const Table& table) const {
    StreamPositions all = positions_at(table, head_of(table, options_.target)).value_or(StreamPositions());
    return is_ours(all.contains(kFilesStream) ? Json::parse(all[kFilesStream]) : Json());
  }

  bool is_ours(const Json& position) const {
    return LedgerPosition::parse(position).json().dump() == position_.json().dump();
  }

  std::string side_folder(const Table& table) const {
    const Snapshot* head = head_of(table, options_.target);
    return head ? std::string(parent_of(head->manifest_list)) : "";
  }

  void check_gaps() {
    gaps_.clear();
    with_table([&](const Table& table) {
      if (has_our_position(table))
        gaps_ = find_gaps(table, options_.target.branch, position_, ledger_, *request_.context.storage);
    });
    if (gaps_.empty()) return;
    const std::string what = fmt::format(
        "{} was taken back to before {}{}, which cannot be found to be read again", to_string(name_),
        shown_path(gaps_[0].pattern), gaps_.size() == 1 ? "" : " and " + counted(std::ssize(gaps_) - 1, "other file"));
    if (!request_.skips_missing) {
      throw Error(
          NotFound, what,
          fmt::format("put back what is missing, or go on without it with  --skip-missing;  or {}", kAfreshHint));
    }
    runtime_.warn(what);
    for (LedgerEntry& gap : gaps_) gap.state = {};
  }

  bool create_table(Delivery& delivery) {
    if (watch_.ready.empty()) return false;
    std::vector<std::pair<NewFile, Error>> bad;
    std::vector<Field> columns = columns_for(watch_.ready, request_, [&](const NewFile& file, const Error& error) {
      if (!request_.keeps_rejects) stop_at(error);
      bad.emplace_back(file, error);
    });
    if (!columns.empty()) {
      delivery.create(name_, definition_for(std::move(columns), request_.layout));
      return true;
    }
    // Without a table, only this process remembers the files that gave nothing.
    for (const auto& [file, error] : bad) reject_whole(delivery, file, error);
    for (size_t i = 0; i < std::max<size_t>(bad.size(), 1); ++i) {
      ledger_.add(watch_.ready.front().entry);
      watch_.ready.pop_front();
    }
    return false;
  }

  size_t wave_size() const {
    size_t count = 0;
    // Rows take more room than the file that holds them.
    for (int64_t bytes = 0; count < std::min(watch_.ready.size(), kMostFilesInWave); ++count) {
      bytes += watch_.ready[count].entry.state.stamp.size;
      if (bytes > wave_bytes_ / 4) break;
    }
    return std::max<size_t>(count, 1);
  }

  bool has_failed(const NewFile& file) const {
    return failure_ && failure_->file.id == file.entry.id && failure_->file.state.stamp == file.entry.state.stamp;
  }

  // Leaving out bad records is slower, so it is the second try.
  std::pair<FileReading, Mode> read_file(const NewFile& file, const Table& table, bool is_aside) const {
    using enum FileReading::Mode;
    const Mode mode = has_failed(file) ? failure_->mode : Strict;
    FileReading reading = has_failed(file) ? FileReading(failure_->error)
                                           : FileReading(file, table, request_, Strict, wave_bytes_, is_aside);
    if (mode == SkipsBadRecords || !request_.keeps_rejects || !reading.error || !is_bad_content(*reading.error))
      return {std::move(reading), mode};
    return {FileReading(file, table, request_, SkipsBadRecords, wave_bytes_, is_aside), SkipsBadRecords};
  }

  // False if the delivery must end here.
  bool read_wave(Delivery& delivery) {
    const Table table = delivered_.empty() ? *delivery.find(name_) : delivery.feed(name_).table();
    std::vector<std::optional<std::pair<FileReading, Mode>>> wave(wave_size());
    const int downloads = request_.context.storage->requests_in_flight(watch_.ready[0].path);
    std::atomic<int64_t> bytes = 0;
    parallel_for(std::max(runtime_.threads, std::min(downloads, kMostDownloads)), wave.size(), [&](size_t i) {
      runtime_.throw_if_interrupted();
      if (i == 0 || bytes < wave_bytes_)
        bytes += wave[i].emplace(read_file(watch_.ready[i], table, wave.size() > 1)).first.bytes;
    });
    for (auto& read : wave) {
      if (!read) break;
      const bool evolves = !read->first.edits.empty();
      if (!take(delivery, read->first, read->second)) return false;
      read.reset();
      if (evolves) break;  // the rest has been read with the old columns
    }
    return true;
  }

  // Hands over the first file that is ready. False if the delivery must end here.
  bool take(Delivery& delivery, FileReading& reading, Mode mode) {
    NewFile file = watch_.ready.front();
    if (!is_as_listed(file) || (reading.error && reading.error->kind == NotFound)) {
      look_again();
      return false;
    }
    if (reading.error && !(request_.keeps_rejects && is_bad_content(*reading.error))) {
      if (!delivered_.empty()) return false;  // the good files before it are committed first
      stop_at(*reading.error);
    }
    if (reading.error) {
      reject_whole(delivery, file, *reading.error);
    } else {
      hand_over(delivery, file, reading, mode);
      file.entry.state.digest = reading.digest;
    }
    delivered_.push_back(file.entry);
    watch_.ready.pop_front();
    return !has_failed(file);  // so that the next failure does not undo this one's work
  }

  void hand_over(Delivery& delivery, const NewFile& file, FileReading& reading, Mode mode) {
    TableFeed& feed = delivery.feed(name_);
    feed.evolve(reading.edits);
    const Schema& schema = feed.table().metadata->schema();
    const std::vector<int> key = key_ids(schema, request_.layout.key);
    const auto give = [&](const Batch& batch) {
      key.empty() ? feed.append(batch) : feed.change(key, upserts_of(batch, schema.fields.size()));
      delivery.is_due(row_count(batch));
    };
    std::ranges::for_each(reading.batches, give);
    reading.batches.clear();
    while (const Batch batch = reading.has_more() ? rest_of(file, reading, mode) : nullptr) give(batch);
    reading.tell(runtime_);
    for (auto& [where, record] : reading.bad_records()) {
      delivery.reject({load::place(shown_path(absolute_location(file.path)), where.line) +
                           (where.rank > 0 ? fmt::format(", record {}", where.rank + 1) : ""),
                       std::move(record.cause), std::nullopt, std::move(record.text)});
    }
  }

  // If a large file fails now, the delivery has some of its rows. A conflict makes the loop drop it, and start again.
  Batch rest_of(const NewFile& file, FileReading& reading, Mode mode) {
    try {
      if (Batch batch = reading.more(); batch || is_as_listed(file)) return batch;
    } catch (const Error& error) {
      if (!is_bad_content(error) && error.kind != NotFound) throw;
      failure_ = {file.entry, error, mode};
    }
    if (!is_as_listed(file)) look_again();
    fail(Conflict, "cannot read {} to its end", shown_path(file.path));
  }

  void look_again() {
    watch_.put_back();
    must_look_ = true;
    has_waited_ = false;
  }

  static void reject_whole(Delivery& delivery, const NewFile& file, const Error& error) {
    delivery.reject({shown_path(absolute_location(file.path)), error.message});
  }

  [[noreturn]] static void stop_at(Error error) {
    if (is_bad_content(error))
      error.hint +=
          fmt::format("{}to put what is bad aside and go on, add  --rejects TABLE", error.hint.empty() ? "" : "; or ");
    throw std::move(error);
  }

  void set_position(Delivery& delivery) {
    TableFeed& feed = delivery.feed(name_);
    LedgerPosition next = position_;
    ++next.commits;
    next.branch = options_.target.branch;
    if (is_afresh_) next.afresh_at = runtime_.clock->now();
    delivered_.insert(delivered_.begin(), gaps_.begin(), gaps_.end());
    std::vector<LedgerEntry> entries = watch_.touched;
    entries.insert(entries.end(), delivered_.begin(), delivered_.end());
    next.add(entries, feed.table(), side_folder(feed.table()), feed.files());
    delivery.position = next.json();
    next_ = std::move(next);
  }

  const SourceRequest& request_;
  FolderOptions options_;
  const Runtime& runtime_;
  Name name_;
  int64_t wave_bytes_;
  bool is_afresh_;

  // What is committed.
  LedgerPosition position_;
  Ledger ledger_;
  bool is_loaded_ = false;
  std::vector<LedgerEntry> gaps_;  // that the next commit gives up

  FolderWatch watch_{request_, ledger_};
  bool has_looked_ = false, has_waited_ = false, must_look_ = false;
  std::optional<Failure> failure_;

  // Of the open delivery.
  std::vector<LedgerEntry> delivered_;
  std::optional<LedgerPosition> next_;
};

}  // namespace

std::unique_ptr<Source> open_folder(const SourceRequest& request, FolderOptions options) {
  return std::make_unique<FolderSource>(request, std::move(options));
}

}  // namespace bergy::stream
