#include "cli/terminal.h"

#include <fcntl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <utility>

#include <fmt/format.h>
#include <climits>
#include "bergy/error.h"
#include "bergy/util/text.h"

namespace bergy {
namespace {

std::atomic<bool>* interrupt_flag = nullptr;
std::atomic<bool>* finish_flag = nullptr;
std::mutex screen;
int shown_percent = -1;  // -1: no bar is on the screen

// The first signal asks the operation to stop. A second gives up on that, which is as safe as any kill.
void on_signal(int number) {
  if (!interrupt_flag->exchange(true)) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void on_signal_to_finish(int number) {
  if (finish_flag->exchange(true)) on_signal(number);
}

void say(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void show_progress(std::string_view task, double done) {
  constexpr int kWidth = 30;
  const int percent = static_cast<int>(100 * std::clamp(done, 0.0, 1.0));
  const std::lock_guard lock(screen);
  if (std::exchange(shown_percent, percent) == percent) return;
  say(fmt::format("\r{} [{:<{}}] {:>3}%\x1b[K", task, std::string(percent * kWidth / 100, '#'), kWidth, percent));
}

void show_status(std::string_view line) {
  const std::lock_guard lock(screen);
  shown_percent = INT_MAX;
  say(fmt::format("\r{}\x1b[K", line));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const auto point = next_code_point(text, at);
    const auto c = static_cast<uint32_t>(point.value_or(static_cast<unsigned char>(text[start])));
    const bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    if (c == '\n' || c == '\r' || c == '\t') {
      out += c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t";
    } else if (!point || c < 0x20 || (c >= 0x7f && c < 0xa0) || reorders) {
      out += reorders ? fmt::format("\\u{:04x}", c) : fmt::format("\\x{:02x}", c);
    } else {
      out += text.substr(start, at - start);
    }
  }
  return out;
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  for (size_t at = 0; at < text.size();) {
    const char32_t c = next_code_point(text, at).value_or('?');
    const bool joins_syllable = c >= 0x1160 && c <= 0x11ff;  // the vowels and final consonants of decomposed Hangul
    width += c < 0x80 ? 1 : joins_syllable ? 0 : utf8proc_charwidth(static_cast<int32_t>(c));
  }
  return width;
}

void tell(Severity severity, const std::string& text) {
  clear_progress();
  say((severity == Severity::Warning ? "warning: " : "") + printable_lines(text) + "\n");
}

void guard_standard_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  // A table's file would otherwise take the number, and be printed into.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void attach_terminal(Runtime& runtime) {
  runtime.listener = tell;
  if (isatty(STDERR_FILENO) != 0) {
    runtime.progress = show_progress;
    runtime.status = show_status;
  }
  interrupt_flag = &runtime.interrupted;
  struct sigaction action{};
  action.sa_handler = on_signal;
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // a write past the size limit then fails like any other
}

void finish_on_signals(Runtime& runtime) {
  finish_flag = &runtime.finishing;
  struct sigaction action{};
  action.sa_handler = on_signal_to_finish;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

void clear_progress() {
  const std::lock_guard lock(screen);
  if (std::exchange(shown_percent, -1) >= 0) say("\r\x1b[K");
}

int report_error(const std::exception& error) {
  clear_progress();
  const auto* ours = dynamic_cast<const Error*>(&error);
  say("error: " + printable_lines(dynamic_cast<const std::bad_alloc*>(&error) ? "out of memory" : error.what()) + "\n");
  if (!ours) return 1;
  if (!ours->hint.empty()) say("hint: " + printable_lines(ours->hint) + "\n");
  return ours->kind == ErrorKind::Conflict        ? 3
         : ours->kind == ErrorKind::CheckFailed   ? 4
         : ours->kind == ErrorKind::CommitUnknown ? 5
                                                  : 1;
}

}  // namespace bergy
