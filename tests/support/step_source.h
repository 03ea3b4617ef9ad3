// A source without input. Each commit is one step, and what a table holds after any step can be worked out.
#pragma once

#include <functional>
#include <map>

#include "bergy/definition.h"
#include "catalog/author.h"
#include "format/types.h"
#include "ingest/stream/delivery.h"
#include "ingest/stream/loop.h"

namespace bergy::tiny {

struct StepShape {
  int64_t rows = 4;        // of each step
  int64_t keys = 0;        // if not 0, the steps upsert among so many ids; else they append new ones
  int64_t partitions = 0;  // 0 for a table without partitioning
  Properties properties{};

  int64_t id_of(int64_t step, int64_t row) const {
    constexpr int64_t kStride = 7'919'003;  // a prime, so that updates are spread over all files
    const int64_t number = (step - 1) * rows + row;
    return keys == 0 ? number : number * kStride % keys;
  }

  // For each id, the step that wrote it last.
  std::map<int64_t, int64_t> after(int64_t steps) const {
    std::map<int64_t, int64_t> table;
    for (int64_t step = 1; step <= steps; ++step) {
      for (int64_t row = 0; row < rows; ++row) table[id_of(step, row)] = step;
    }
    return table;
  }

  TableDefinition definition() const {
    TableDefinition table{.columns = {required_field(1, "id", Kind::Long), required_field(2, "step", Kind::Long),
                                      required_field(3, "part", Kind::Long)},
                          .properties = properties};
    if (keys > 0) table.identifier = {{"id"}};
    if (partitions > 0) table.partitioning = {{{"part"}, {Transform::Identity}}};
    return table;
  }
};

class StepSource final : public stream::Source {
 public:
  StepSource(std::vector<Name> tables, StepShape shape, int64_t last)
      : tables_(std::move(tables)), shape_(std::move(shape)), last_(last) {}

  std::function<void(int64_t step)> before_step = [](int64_t) {};

  std::string name() const override { return "steps"; }
  std::vector<Name> tables() const override { return tables_; }
  void acknowledge() override {}
  stream::Lag lag() override { return {last_ - step_, "record"}; }

  void seek(const stream::Positions& positions) override {
    const Json& position = positions.at(tables_[0]);
    step_ = position.is_null() ? 0 : position.integer();
  }

  bool read(stream::Delivery& delivery) override {
    if (step_ >= last_) return true;
    before_step(++step_);
    std::vector<Row> rows;
    for (int64_t row = 0; row < shape_.rows; ++row) {
      const int64_t id = shape_.id_of(step_, row);
      rows.push_back({id, step_, id % std::max<int64_t>(1, shape_.partitions)});
    }
    for (const Name& table : tables_) {
      if (!delivery.find(table)) delivery.create(table, shape_.definition());
      stream::TableFeed& feed = delivery.feed(table);
      const Schema& schema = feed.table().metadata->schema();
      const Batch batch = make_batch(schema.fields, rows);
      if (shape_.keys == 0) feed.append(batch);
      if (shape_.keys > 0)
        feed.change(schema.identifier_field_ids, {batch, std::vector(rows.size(), stream::Op::Upsert)});
    }
    delivery.position = step_;
    return step_ == last_;
  }

  // Until the last step is committed.
  void run(const Scope& scope, const Target& target = {}) {
    stream::LoopOptions options{.catalog = scope, .target = target};
    options.create = [&](const Name& table, const TableDefinition& definition) {
      return create_table(*scope.catalog, table, definition);
    };
    options.as_operation = [&author = scope.catalog->author()](std::string_view what, const auto& work) {
      author.end();
      author.begin(std::string(what), std::nullopt);
      work();
      author.end();
    };
    stream::run(*this, {.once = true}, options);
  }

 private:
  std::vector<Name> tables_;
  StepShape shape_;
  int64_t last_, step_ = 0;
};

}  // namespace bergy::tiny
