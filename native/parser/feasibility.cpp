// Whether an object can still be finished. Without clauses that is a matter of counting. With them it
// is a small satisfiability search, which always branches on the clause with the fewest ways left.
#include "parser/members.hpp"

namespace constrained {
namespace {

using Candidate = MembersSpec::Candidate;

bool has_productive_option(const auto& member) {
  return member.key->productive &&
         std::ranges::any_of(member.options, [](const auto& option) { return option.body->productive; });
}

class Search {
 public:
  Search(const Progress& progress, uint32_t least_more, Work& work)
      : spec_(*progress.spec), least_(std::max(spec_.least, progress.count + least_more)), work_(work) {}

  bool counts_fit(const Progress& progress) const {
    uint64_t room = progress.room;
    for (size_t extra = 0; extra < spec_.extras.size(); ++extra) {
      if (has_productive_option(spec_.extras[extra])) room += progress.keys[extra].left;
    }
    return least_ <= spec_.most && uint64_t{progress.count} + progress.required <= spec_.most &&
           progress.count + room >= least_;
  }

  bool run(const Progress& progress) {
    if (!counts_fit(progress)) return false;
    // Usually no branching is needed: with only the required slots written, absences satisfy each clause.
    bool absences_suffice = progress.count + progress.required >= least_;
    const std::vector<Candidate>* hardest = nullptr;
    size_t fewest = SIZE_MAX;
    for (uint32_t clause = 0; clause < spec_.clauses; ++clause) {
      if (progress.bit(clause)) continue;
      size_t ways = 0;
      bool by_absence = false;
      work_.spend(1 + spec_.candidates[clause].size());
      for (const Candidate& candidate : spec_.candidates[clause]) {
        if (!is_open(progress, candidate)) continue;
        ++ways;
        by_absence |= !candidate.option;
      }
      if (!ways) return false;
      absences_suffice &= by_absence;
      if (ways < fewest) hardest = &spec_.candidates[clause], fewest = ways;
    }
    if (!hardest || absences_suffice) return true;
    return std::ranges::any_of(
        *hardest, [&](const Candidate& way) { return is_open(progress, way) && run_with(progress, way); });
  }

 private:
  bool is_open(const Progress& progress, const Candidate& candidate) const {
    if (candidate.option && !candidate.option->body->productive) return false;
    if (candidate.member >= spec_.slots.size()) {
      size_t extra = candidate.member - spec_.slots.size();
      return progress.keys[extra].left && spec_.extras[extra].key->productive;
    }
    return !progress.is_settled(candidate.member) &&
           std::ranges::find(chosen_, candidate.member) == chosen_.end() &&
           (!candidate.option || spec_.slots[candidate.member].key->productive);
  }

  bool run_with(MutableProgress progress, const Candidate& candidate) {
    work_.spend(Work::kNewObject + chosen_.size());
    if (candidate.option) {
      ++progress.count;
      progress.satisfy(candidate.option->satisfies);
    }
    if (candidate.member >= spec_.slots.size()) {
      --progress.keys[candidate.member - spec_.slots.size()].left;
      return run(progress);
    }
    const MembersSpec::Slot& slot = spec_.slots[candidate.member];
    if (!candidate.option) progress.satisfy(slot.absence_satisfies);
    progress.required -= slot.required;
    progress.room -= is_usable(slot);
    chosen_.push_back(candidate.member);
    bool found = run(progress);
    chosen_.pop_back();
    return found;
  }

  const MembersSpec& spec_;
  uint32_t least_;
  Work& work_;
  std::vector<uint32_t> chosen_;  // The slots that this search has settled.
};

}  // namespace

bool is_usable(const MembersSpec::Slot& slot) { return has_productive_option(slot); }

bool can_complete(const Progress& progress, bool at_least_one, Work& work) {
  return Search(progress, at_least_one, work).run(progress);
}

uint32_t unmet_clauses(const Progress& progress) {
  auto is_absence = [&](const Candidate& way) { return !way.option && !progress.is_settled(way.member); };
  uint32_t unmet = 0;
  for (uint32_t clause = 0; clause < progress.spec->clauses; ++clause)
    unmet += !progress.bit(clause) && std::ranges::none_of(progress.spec->candidates[clause], is_absence);
  return unmet;
}

bool can_end(const Progress& progress) {
  return !progress.required && progress.count >= progress.spec->least && !unmet_clauses(progress);
}

}  // namespace constrained
