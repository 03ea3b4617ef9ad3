// The catalog as a session of the simulation of transfers gets it: with the run's limits and flaw, and watched.
#pragma once

#include "catalog/forwarding.h"
#include "simulation/transfers/world.h"

namespace bergy::lake::transfers {

class Front final : public ForwardingCatalog {
 public:
  using Notice = std::function<void(const std::string& event)>;
  static constexpr const char *kFoundChange = "found that a table had changed", *kReadEarlier = "read an earlier state";

  Front(std::shared_ptr<Catalog> base, Setting setting, Notice notice)
      : ForwardingCatalog(std::move(base)), setting_(setting), notice_(std::move(notice)) {}

  Atomicity atomicity() override { return setting_.freezes ? Atomicity::Everything : Atomicity::Tables; }
  Lookup freeze() override { return setting_.freezes ? base_->freeze() : Lookup(); }

  bool is_current(const Table& table) override {
    if (setting_.flaw == Flaw::NothingSeemsToChange || base_->is_current(table)) return true;
    notice_(kFoundChange);
    return false;
  }

  Table load_dropped(const Name& name, const std::string& file) override {
    notice_(kReadEarlier);
    return base_->load_dropped(name, file);
  }

  CommitOutcome commit_together(const JointCommit& given) override {
    JointCommit joint = given;
    if (setting_.flaw == Flaw::ReadTablesAreLeftOut)
      std::erase_if(joint.tables, [](const JointCommit::OfTable& part) { return !part.changes(); });
    for (; setting_.flaw == Flaw::PartsLandOneByOne && joint.tables.size() > 1; joint.tables.pop_back())
      base_->commit_together({{joint.tables.back()}});
    const CommitOutcome outcome = ForwardingCatalog::commit_together(joint);
    if (std::holds_alternative<Stale>(outcome)) notice_("a joint commit was stale");
    return outcome;
  }

 private:
  void permit(const std::string& /*change*/) override {}

  Setting setting_;
  Notice notice_;
};

}  // namespace bergy::lake::transfers
