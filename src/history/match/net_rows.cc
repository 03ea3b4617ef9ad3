// The smaller side is indexed, and the larger one is walked through once. A row of that side is certainly a change if
// the index lacks its hash, and cancels if its equal lies where the anchors lead. Otherwise it is in doubt. The rows in
// doubt are matched at the end, in any order, with the indexed rows that are left and may equal them.
#include "history/match/net_rows.h"

#include <algorithm>
#include <deque>

#include "history/match/indexed_rows.h"
#include "history/match/row_matcher.h"

namespace bergy {
namespace {

class Walk {
 public:
  Walk(const std::shared_ptr<Runtime>& runtime, std::vector<RowSource> walked, std::vector<RowSource> indexed,
       int width, int sharers)
      : sources_(std::move(walked)),
        sign_(sources_[0].sign),
        width_(width),
        budget_(comparing_memory(*runtime, sharers)),
        ahead_(is_worth_threads(*runtime, rows_claimed(sources_), budget_)),
        indexed_(runtime, std::move(indexed), width, sharers),
        doubts_(runtime, budget_, indexed_.size()) {}

  SignedRows next() {
    for (;;) {
      SignedRows some = step();
      if (!some.rows || some.rows->num_rows() > 0) return some;
    }
  }

 private:
  enum Side { Indexed, Walked };

  // An open source of the walked side.
  struct Front {
    BatchReader next;
    Batch batch{};  // that is due
    IndexedRows::Leads leads{};
    size_t block = 0;
  };

  SignedRows step() {
    if (!matcher_) {
      if (Front* front = earliest_front()) return {changes_in(*front), sign_};
      if (const Batch left = indexed_.next_left()) return {without_doubts(left), -sign_};
      doubted_.reset();
      matcher_.emplace(std::move(doubts_), width_);
    }
    auto [side, hashed, matched] = matcher_->next();
    if (!hashed) return {};
    return {rows_without(without_hashes(hashed), std::move(matched)), side == Walked ? sign_ : -sign_};
  }

  // A writer with several threads mixes the batches of several files. Taking them in its order lets the indexed side
  // be read straight through.
  Front* earliest_front() {
    const size_t most_open = most_open_sources(width_, budget_);
    const size_t compared = indexed_.size() == 0 ? 1 : std::max<size_t>(1, most_open - 1);  // the others warm up
    for (size_t i = 0;;) {
      while (fronts_.size() < most_open && next_source_ < sources_.size())
        fronts_.push_back({read_hashed(sources_[next_source_++], indexed_.size() == 0 ? 0 : width_, ahead_)});
      if (i == std::min(compared, fronts_.size())) {
        const auto due = [](const Front& f) { return f.leads.stretches.empty() ? 0 : f.leads.stretches[0].block; };
        return i == 0 ? nullptr : &*std::ranges::min_element(fronts_.begin(), fronts_.begin() + i, {}, due);
      }
      if (fill(fronts_[i])) {
        ++i;
      } else {
        fronts_.erase(fronts_.begin() + i);
      }
    }
  }

  bool fill(Front& front) {
    if (front.batch) return true;
    front.batch = front.next();
    if (front.batch && indexed_.size() > 0) front.leads = indexed_.look_up(front.batch, front.block);
    return front.batch != nullptr;
  }

  Batch changes_in(Front& front) {
    Batch batch = std::exchange(front.batch, nullptr);
    if (indexed_.size() == 0) return batch;
    std::vector<uint8_t> settled = indexed_.cancel(batch, front.leads, front.block);
    std::vector<int64_t> in_doubt;
    for (const int32_t row : front.leads.rows) {
      if (std::exchange(settled[row], 1) == 0) in_doubt.push_back(row);
    }
    if (!in_doubt.empty()) {
      const Batch doubts = take_rows(batch, std::move(in_doubt));
      if (!doubted_) doubted_ = indexed_.new_filter();
      doubted_->add(hashes_in(doubts));
      doubts_.add(Walked, doubts);
    }
    return rows_without(without_hashes(batch), std::move(settled));
  }

  Batch without_doubts(const Batch& left) {
    if (!doubted_) return without_hashes(left);
    std::vector<uint8_t> in_doubt = doubted_->passing(hashes_in(left));
    doubts_.add(Indexed, filter_rows(left, in_doubt));
    return rows_without(without_hashes(left), std::move(in_doubt));
  }

  std::vector<RowSource> sources_;
  int sign_, width_;
  int64_t budget_;
  bool ahead_;
  IndexedRows indexed_;
  size_t next_source_ = 0;
  std::deque<Front> fronts_;
  HashParts doubts_;
  std::optional<HashFilter> doubted_;  // of the walked side
  std::optional<RowMatcher> matcher_;
};

}  // namespace

NetReader net_rows(std::shared_ptr<Runtime> runtime, std::vector<RowSource> sources, int width, int sharers) {
  std::vector<RowSource> walked, indexed;
  for (RowSource& source : sources) (source.sign < 0 ? walked : indexed).push_back(std::move(source));
  if (walked.empty() || rows_claimed(walked) < rows_claimed(indexed)) std::swap(walked, indexed);
  if (walked.empty()) return [] { return SignedRows(); };
  return [runtime = std::move(runtime), walked = std::move(walked), indexed = std::move(indexed), width, sharers,
          walk = std::shared_ptr<Walk>()]() mutable {
    if (!walk) walk = std::make_shared<Walk>(runtime, walked, indexed, width, sharers);
    return walk->next();
  };
}

bool may_cancel(std::span<const RowSource> sources) {
  return std::ranges::any_of(sources, [&](const RowSource& source) { return source.sign != sources[0].sign; });
}

}  // namespace bergy
