// Handing records over to a table, which is created or evolved for them if need be.
#pragma once

#include <span>
#include <vector>

#include "ingest/kafka/decoder.h"
#include "ingest/kafka/position.h"
#include "ingest/stream/delivery.h"

namespace bergy::kafka {

// For one delivery.
class Filler {
 public:
  // Throws if the table is not laid out as the request says.
  Filler(const stream::SourceRequest& request, Name table, Position& position, stream::Delivery& delivery);

  // Returns the records that it could not use. Unless the request keeps rejects, it stops at the first of them.
  std::vector<Failure> add(std::span<const Record> records);

 private:
  void find_debezium_key(std::span<const Record> records);
  std::vector<Failure> create_table(std::span<const Record> records);
  bool evolve(stream::TableFeed& feed, std::span<const Record> records, std::span<const Failure> failures) const;
  void hand_over(stream::TableFeed& feed, std::span<const Decoded> parts) const;

  const stream::SourceRequest& request_;
  Name table_;
  Position& position_;
  stream::Delivery& delivery_;
  Format format_;
};

}  // namespace bergy::kafka
