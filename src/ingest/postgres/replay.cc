#include "ingest/postgres/replay.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"

namespace bergy::postgres {
namespace {

constexpr int kMessagesPerCheck = 256;
constexpr Millis kAskEvery = 250;
constexpr Millis kPostgresEpoch = 946'684'800'000;

// PostgreSQL does not send a partition's TRUNCATE or DROP. Its catalog shows neither for one that has come and gone,
// nor a TRUNCATE by the transaction that created it, whose parts have ids a little above its own.
void require_known_partition(const SourceTable& table, Oid oid, uint32_t transaction_id) {
  constexpr uint32_t kMostSubtransactions = 1 << 20;
  const auto partition = std::ranges::find(table.partitions, oid, &Partition::oid);
  if (partition == table.partitions.end() || partition->creator - transaction_id < kMostSubtransactions)
    throw Surprise(table.oid);
}

// The WAL has the label that a value had at the time. The catalog does not show that a new one has been renamed.
void require_known_labels(const SourceTable& table, std::span<const size_t> enums, const Tuple& row) {
  for (const size_t place : enums) {
    const auto& labels = table.columns[place].labels;
    if (row[place].state == Cell::Text && std::ranges::find(labels, row[place].text) == labels.end())
      throw Surprise(table.oid);
  }
}

}  // namespace

// The fields of one message.
class Replay::Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(size_t count) {
    if (count > rest_.size()) fail(Corrupt, "PostgreSQL has sent a message that ends early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  char byte() { return bytes(1)[0]; }
  uint16_t int16() { return __builtin_bswap16(load_le<uint16_t>(bytes(2).data())); }
  uint32_t int32() { return load_be32(bytes(4).data()); }
  uint64_t int64() { return __builtin_bswap64(load_le<uint64_t>(bytes(8).data())); }
  void skip_string() { bytes(std::min(rest_.find('\0'), rest_.size()) + 1); }

 private:
  std::string_view rest_;
};

Replay::Replay(Connection connection, const std::string& slot, Lsn start, const Runtime& runtime)
    : connection_(std::move(connection)), runtime_(runtime), reached_(start) {
  connection_.query(fmt::format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
                                identifier(slot), format_lsn(start), literal(identifier(slot))));
}

Lsn Replay::read(stream::Delivery& delivery, std::span<const Follower> followers, const Goal& goal) {
  for (auto& [oid, relation] : relations_) relation = {relation.sends_whole_rows, std::move(relation.in_key)};
  for (const Follower& follower : followers) {
    Relation& relation = relations_[follower.source->oid];
    relation.follower = &follower;
    for (size_t i = 0; i < follower.source->columns.size(); ++i) {
      if (follower.source->columns[i].is_enum) relation.enums.push_back(i);
    }
  }
  bool is_due = false;
  for (int64_t count = 1;; ++count) {
    const Lsn passed = goal.is_exact && transaction_ ? transaction_->lsn : reached_;
    if (goal.is_exact && passed >= *goal.enough) reached_ = *goal.enough;
    const bool is_enough = goal.enough && reached_ >= *goal.enough;
    if ((is_enough && goal.is_exact) || (!transaction_ && (is_enough || (is_due && reached_ >= goal.least)))) break;

    const auto bytes = connection_.receive();
    if (!connection_.is_copying()) fail(Unavailable, "PostgreSQL has ended the stream");
    if (bytes) {
      Reader message(*bytes);
      message.byte() == 'k' ? take_keepalive(message) : take_data(message);
    } else {
      ask_for_progress();
    }
    if (bytes && count % kMessagesPerCheck != 0) continue;
    is_due = delivery.is_due(std::exchange(uncounted_, 0));
    if (reached_ < goal.least) give_up_if_finishing(runtime_);
  }
  delivery.is_due(std::exchange(uncounted_, 0));
  return reached_;
}

void Replay::take_keepalive(Reader& message) {
  const Lsn sent = message.int64();
  if (!transaction_) reached_ = std::max(reached_, sent);
  message.int64();  // the time
  awaits_reply_ = false;
  if (message.byte() != 0) send_status(0, false);
}

void Replay::take_data(Reader& message) {
  message.bytes(24);  // two places in the WAL, and the time
  const char kind = message.byte();
  if (kind == 'Y' || kind == 'O') return;  // the names of a type and of an origin
  if (kind == 'R') return take_relation(message);
  parent_ = nullptr;
  switch (kind) {
    case 'B':
      transaction_ = RecordPlace{message.int64()};
      transaction_time_ = static_cast<int64_t>(message.int64());
      transaction_id_ = message.int32();
      return;
    case 'C':
      message.bytes(9);  // flags, and where the commit's record starts
      reached_ = std::max(reached_, message.int64());
      return transaction_.reset();
    case 'I':
    case 'U':
    case 'D': return take_change(kind, message);
    case 'T': return take_truncate(message);
    default: fail(Unsupported, "PostgreSQL has sent a message of the unknown kind {}", int{kind});
  }
}

// Null if nobody follows the table, or it has this transaction already.
Replay::Relation* Replay::wanted(Oid oid) {
  const auto found = relations_.find(oid);
  if (found == relations_.end() || !found->second.follower) return nullptr;
  Relation& relation = found->second;
  const bool is_new = transaction_.value().lsn >= relation.follower->position->lsn;
  (is_new ? relation.last.taken : relation.last.skipped) = Commit{transaction_->lsn, transaction_time_};
  return is_new ? &relation : nullptr;
}

void Replay::take_relation(Reader& message) {
  const Oid oid = message.int32();
  Relation& relation = relations_[oid];
  message.skip_string();  // the schema
  message.skip_string();  // the name
  const char identity = message.byte();
  relation.sends_whole_rows = identity == 'f';
  relation.cells.reset();
  relation.in_key.clear();
  for (int count = message.int16(); count > 0; --count) {
    relation.in_key.push_back(message.byte() != 0);
    message.skip_string();  // the name
    message.bytes(8);       // the type and its modifier
  }
  // A partition is described right after its table.
  if (parent_ && !relation.follower) {
    require_known_partition(*parent_->source, oid, transaction_id_);
    if (identity == 'i') throw Surprise(parent_->source->oid);  // its old rows may lack the table's key
  }
  parent_ = wanted(oid) && relation.follower->source->is_partitioned ? relation.follower : nullptr;
}

// Since its position, the table's columns have only come or only gone: see why_copy_again().
std::vector<int> Replay::cells_of(const Relation& relation) {
  const SourceTable& source = *relation.follower->source;
  const auto& before = relation.follower->position->shape.columns;
  const size_t count = relation.in_key.size();
  const bool is_as_before = count == before.size() && count > source.columns.size();
  if (!is_as_before && (count > source.columns.size() || count < std::min(before.size(), source.columns.size())))
    throw Surprise(source.oid);
  // The key is an index that was not the replica identity then, so it may have been gone, and rows may have shared it.
  if (relation.sends_whole_rows && !source.key.empty() && source.key_constraint == 0) throw Surprise(source.oid);
  std::vector<int> cells;
  for (size_t i = 0; i < count; ++i) {
    const auto column =
        std::ranges::find(source.columns, is_as_before ? before[i].number : source.columns[i].number, &Column::number);
    const bool stays = column != source.columns.end();
    const bool is_key = stays && source.is_key(*column);
    if (!relation.sends_whole_rows && (source.key.empty() || is_key != relation.in_key[i])) throw Surprise(source.oid);
    cells.push_back(stays ? static_cast<int>(column - source.columns.begin()) : -1);
  }
  return cells;
}

void Replay::read_tuple(Reader& message, const Relation& relation, Tuple& tuple) {
  tuple.assign(relation.follower->source->columns.size(), Cell());
  if (message.int16() != relation.cells->size()) throw Surprise(relation.follower->source->oid);
  for (const int place : *relation.cells) {
    Cell cell{static_cast<Cell::State>(message.byte())};
    if (cell.state == Cell::Text) cell.text = message.bytes(message.int32());
    if (place >= 0) tuple[place] = cell;
  }
  require_known_labels(*relation.follower->source, relation.enums, tuple);
}

void Replay::take_change(char kind, Reader& message) {
  ++transaction_.value().rank;
  Relation* relation = wanted(message.int32());
  if (!relation) return;
  if (!relation->cells) relation->cells = cells_of(*relation);
  ++uncounted_;
  Mirror& mirror = *relation->follower->mirror;
  const bool has_old = message.byte() != 'N';
  if (has_old) read_tuple(message, *relation, old_);
  if (kind == 'D') return mirror.remove(old_);
  if (has_old) message.byte();
  read_tuple(message, *relation, new_);
  if (kind == 'I') return mirror.insert(new_, *transaction_);
  mirror.update(has_old ? &old_ : nullptr, new_, *transaction_);
}

void Replay::take_truncate(Reader& message) {
  uint32_t count = message.int32();
  message.byte();  // CASCADE and RESTART IDENTITY
  for (; count > 0; --count) {
    if (const Relation* relation = wanted(message.int32())) relation->follower->mirror->truncate();
  }
}

// The answer tells how far the server has read, where that held nothing for us.
void Replay::ask_for_progress() {
  const Millis now = runtime_.clock->now();
  if (awaits_reply_ || now < asked_ + kAskEvery) return;
  awaits_reply_ = true;
  asked_ = now;
  send_status(0, true);
}

void Replay::confirm(Lsn lsn) {
  send_status(lsn, false);
  send_status(0, false);
}

// Only `flushed` moves the slot. While that is 0, the server waits for none of our commits: neither to shut down, nor
// as it would for a synchronous standby.
void Replay::send_status(Lsn flushed, bool wants_reply) {
  std::string message = "r";
  for (const Lsn lsn : {reached_, flushed, flushed}) append_be64(message, lsn);
  append_be64(message, (runtime_.clock->now() - kPostgresEpoch) * 1000);
  connection_.send(message + (wants_reply ? '\1' : '\0'));
}

}  // namespace bergy::postgres
