// Everything that the command says on standard error, and what it takes to show text safely on a terminal.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "bergy/runtime.h"

namespace bergy {

// With control characters escaped, so that no value can move the cursor or hide what follows it.
std::string printable(std::string_view text);
// The same, but keeping line breaks.
std::string printable_lines(std::string_view text);
// In terminal cells.
size_t display_width(std::string_view text);

void tell(Severity severity, const std::string& text);

// So that a standard stream that is closed, or whose reader has left, only makes its reads and writes fail. Call it
// before any file is opened.
void guard_standard_streams();

// Sends the runtime's notes, warnings and progress to standard error, and makes Ctrl-C interrupt it.
void attach_terminal(Runtime& runtime);
// After that, for a stream: the first Ctrl-C or SIGTERM lets it commit what it has read, and the second interrupts it.
void finish_on_signals(Runtime& runtime);
void clear_progress();

// Prints the error, and returns the exit status for it.
int report_error(const std::exception& error);

}  // namespace bergy
