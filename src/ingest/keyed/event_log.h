// The events of one table in one delivery, numbered in their order. What outgrows memory lies on disk.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "columnar/sorter.h"
#include "ingest/keyed/changes.h"

namespace bergy::stream {

// As Op, but a row that changes its key is two events in a row: it leaves the old key, and arrives at the new one.
enum class Action : uint8_t { Insert, Upsert, Delete, Leave, Arrive };

constexpr bool brings_row(Action action) { return action != Action::Delete && action != Action::Leave; }

struct Events {
  int64_t first = 0;  // the number of the first
  Batch rows;
  std::span<const Action> actions;
  std::shared_ptr<arrow::BinaryArray> marks;  // of rows/upsert.h; empty for an event that lacks nothing
};

class EventLog {
 public:
  EventLog(std::shared_ptr<Runtime> runtime, bool has_key, int64_t budget);

  void add(const std::vector<Field>& fields, const RowEvents& events);

  int64_t size() const { return size_; }
  bool is_full() const { return bytes_ >= budget_; }
  bool only_inserts() const { return only_inserts_; }
  // The ids of the fields that some event lacks.
  const std::set<int>& lacked() const { return lacked_; }

  // Gives all events in their order, as rows of `fields`.
  void for_each(const std::vector<Field>& fields, const std::function<void(const Events&)>& visit) const;

 private:
  // The events that came with one schema. After the table's columns, a batch has the actions and the marks.
  struct Section {
    std::vector<Field> fields;
    std::shared_ptr<arrow::Schema> shape;
    std::vector<Batch> in_memory;
    std::unique_ptr<SpillFile> later;
  };

  Batch encode(const Section& section, const RowEvents& events);
  void keep(Section& section, const Batch& batch);

  std::shared_ptr<Runtime> runtime_;
  bool has_key_;
  int64_t budget_;
  std::vector<Section> sections_;
  int64_t size_ = 0, bytes_ = 0;
  bool only_inserts_ = true;
  std::set<int> lacked_;
};

}  // namespace bergy::stream
