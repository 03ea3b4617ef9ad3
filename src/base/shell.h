// Commands that a message offers for pasting.
#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace bergy {

// A word for a shell, quoted only if it has to be.
inline std::string shell_word(std::string_view word) {
  if (!word.empty() && word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:") ==
                           std::string_view::npos)
    return std::string(word);
  return "'" + join(split(word, '\''), "'\\''") + "'";
}

}  // namespace bergy
