// Looking at a folder for the files that are new and complete.
#pragma once

#include <deque>

#include "ingest/folder/ledger.h"
#include "ingest/paths.h"
#include "ingest/stream/source.h"

namespace bergy::stream {

struct NewFile {
  std::string path;
  LedgerEntry entry;  // without a digest
};

class FolderWatch {
 public:
  // The request and the ledger outlive it.
  FolderWatch(const SourceRequest& request, Ledger& ledger);

  // Lists the folder, and fills `ready`. Warns of the files that have changed since they were loaded.
  void look();
  // The same, unless that would take more than a small share of the time.
  void look_if_due();
  // Looks again until the files that wait now are ready, or have had their chance.
  void wait_for_writers();

  // For one that has changed while it was read. It may be ready at a later look.
  void put_back();

  int64_t backlog() const { return std::ssize(ready) + std::ssize(waiting_); }
  int64_t changed() const { return std::ssize(reported_); }

  std::deque<NewFile> ready;  // in the order of their names
  // New stamps and names of loaded files whose bytes are the same. Storing them saves the next process the comparison.
  std::vector<LedgerEntry> touched;

 private:
  struct Waiting {
    std::string path;
    FileStamp stamp;
    Millis since = 0;  // it has had that stamp
  };
  using WaitingFiles = std::unordered_map<FileId, Waiting, FileId::Hash>;

  std::vector<load::ListedFile> list();
  void check_empty_place(const load::Place& place);
  bool has_settled(const NewFile& file, const WaitingFiles& before);
  bool is_done_with(NewFile& file, const FileState& loaded);
  void report_change(const NewFile& file);
  void warn_once(const std::string& text);

  const SourceRequest& request_;
  Ledger& ledger_;
  const Runtime& runtime_;
  Millis settle_;
  Millis next_look_ = 0;
  std::optional<Millis> patience_ends_;
  bool has_put_back_ = false;
  std::optional<load::Place> place_;  // once it has had files, or has been seen to exist
  WaitingFiles waiting_;
  std::set<std::string> warnings_;
  std::set<std::string> reported_;  // the paths of changed files
};

}  // namespace bergy::stream
