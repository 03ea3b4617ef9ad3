#include "sql/spool.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "base/errors.h"
#include "base/text.h"
#include "storage/paths.h"

namespace bergy {
namespace {

bool is_stream(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 &&
         (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || path == "/dev/stdin");
}

void copy(const std::string& from, const std::string& to, const Runtime& runtime) {
  std::ifstream in(from, std::ios::binary);
  std::ofstream out(to, std::ios::binary);
  std::array<char, 1 << 16> buffer{};
  while (in && out) {
    runtime.throw_if_interrupted();
    out.write(buffer.data(), in.read(buffer.data(), buffer.size()).gcount());
  }
  if (!in.eof() || !out.flush())
    throw Error(Unavailable, fmt::format("cannot copy {} to the temporary file {}", from, to),
                "free some space, or point TMPDIR at a larger disk");
}

}  // namespace

Spool::File::~File() { unlink(path.c_str()); }

Spool::Spool(std::vector<Token>& statement, const Runtime& runtime) {
  if (!statement[0].is_any({"INSERT", "DELETE", "UPDATE", "MERGE"})) return;
  for (size_t i = 2; i < statement.size(); ++i) {
    Token& token = statement[i];
    if (token.kind != Token::String) continue;
    const size_t open = statement[i - 1].is("[") ? i - 2 : i - 1;
    const bool is_source =
        statement[i - 1].is_any({"FROM", "JOIN", "USING"}) ||
        (open > 0 && statement[open].is("(") && lower(statement[open - 1].text).starts_with("read_"));
    if (!is_source || !is_stream(token.text)) continue;
    if (!files_.contains(token.text)) {
      // The name is kept, since its extension tells the format.
      const char* folder = std::getenv("TMPDIR");
      const std::string suffix = fmt::format("-{}", file_name_of(token.text));
      std::string path = fmt::format("{}/bergy-XXXXXX{}", folder ? folder : "/tmp", suffix);
      const int fd = mkstemps(path.data(), static_cast<int>(suffix.size()));
      if (fd < 0)
        throw Error(Unavailable, "cannot create the temporary file " + path,
                    "point TMPDIR at a folder that you may write to");
      close(fd);
      copy(token.text, files_.try_emplace(token.text, path).first->second.path, runtime);
    }
    token.raw = quote_text(files_.at(token.text).path);
  }
}

}  // namespace bergy
