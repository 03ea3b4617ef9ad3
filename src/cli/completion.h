// What may come next on a command line. The scripts in completion/ ask for it at each press of Tab.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace bergy {

// The parser's own description of itself, without the parser's headers.
struct OptionShape {
  std::vector<std::string> names;  // with their dashes; none for a plain argument
  std::string help;
  bool takes_value = false;
  bool is_positional = false;
  bool is_table = false;
  std::vector<std::string> choices;
};

struct CommandShape {
  std::vector<std::string> names;
  std::string help;
  std::vector<OptionShape> options;
  std::vector<CommandShape> commands;
};

// `words` follow the program's name, and the last is the one being typed. Gives a line for each offer: the word, a tab
// and its description. With none, the shell offers files.
std::string complete(const CommandShape& program, std::span<const std::string> words);

}  // namespace bergy
