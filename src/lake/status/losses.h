// Finds the sharp losses among the states of main.
#pragma once

#include <span>

#include "bergy/status.h"
#include "scan/main_states.h"

namespace bergy {

std::vector<Loss> losses_in(const Table& table, std::span<const MainState> states);

}  // namespace bergy
