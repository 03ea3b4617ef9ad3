#include "storage/paths.h"

#include <algorithm>
#include <array>
#include <filesystem>

namespace bergy {
namespace {

std::string_view store_of(const Uri& uri) {
  const std::string_view scheme = uri.scheme;
  if (scheme.ends_with("hdfs")) return "hdfs";
  if (scheme.starts_with("s3")) return "s3";
  if (scheme.starts_with("abfs") || scheme.starts_with("wasb")) return "azure";
  return scheme.empty() ? "file" : scheme == "gcs" ? "gs" : scheme;
}

// Whether normal_path() would leave it as it is, as it does most.
bool is_normal(std::string_view path) {
  if (!path.starts_with('/')) return false;
  for (size_t start = 1, end = 0; end < path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    const std::string_view part = path.substr(start, end - start);
    if (part.empty() || part == "." || part == "..") return false;
  }
  return true;
}

}  // namespace

Uri split_uri(std::string_view uri) {
  const size_t colon = uri.find_first_of(":/");
  if (colon == std::string_view::npos || !uri.substr(colon).starts_with(":/")) return {.path = uri};
  Uri parts{.scheme = uri.substr(0, colon), .path = uri.substr(colon + 1)};
  if (parts.path.starts_with("//")) {
    parts.authority = parts.path.substr(2, parts.path.find('/', 2) - 2);
    parts.path.remove_prefix(2 + parts.authority.size());
  }
  return parts;
}

std::string normal_path(std::string_view uri) {
  const std::string_view path = split_uri(uri).path;
  if (is_normal(path)) return std::string(path);
  std::string normal;
  normal.reserve(path.size() + 1);
  for (size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    const std::string_view part = path.substr(start, end - start);
    if (part == "..") {
      normal.resize(normal.empty() ? 0 : normal.rfind('/'));
    } else if (!part.empty() && part != ".") {
      normal.append(1, '/').append(part);
    }
  }
  return normal;
}

bool is_within(std::string_view path, std::string_view folder) {
  const std::string inner = normal_path(path), outer = normal_path(folder);
  return inner.starts_with(outer) && (inner.size() == outer.size() || inner[outer.size()] == '/');
}

bool in_different_buckets(std::string_view a, std::string_view b) {
  const auto has_buckets = [](const Uri& uri) {
    constexpr std::array kSchemes = {"s3", "s3a", "s3n", "gs", "gcs", "abfs", "abfss", "wasb", "wasbs"};
    return std::ranges::count(kSchemes, uri.scheme) > 0;
  };
  // Azure's is container@account, and the account may go without saying.
  const auto bucket = [](const Uri& uri) { return uri.authority.substr(0, uri.authority.find('@')); };
  return has_buckets(split_uri(a)) && has_buckets(split_uri(b)) && bucket(split_uri(a)) != bucket(split_uri(b));
}

bool may_be_same_place(std::string_view a, std::string_view b) {
  return normal_path(a) == normal_path(b) && !in_different_buckets(a, b);
}

bool is_local(std::string_view path) { return store_of(split_uri(path)) == "file"; }

bool is_surely_within(std::string_view path, std::string_view folder) {
  const Uri a = split_uri(path), b = split_uri(folder);
  const std::string_view store = store_of(a);
  if (store != store_of(b) || !is_within(path, folder)) return false;
  if (store == "file" || (store == "hdfs" && (a.authority.empty() || b.authority.empty()))) return true;
  // What follows is a port, or one of the endpoints of an account.
  const auto host = [&](const Uri& uri) {
    return uri.authority.substr(0, uri.authority.find(store == "azure" ? '.' : ':'));
  };
  return host(a) == host(b);
}

bool is_same_local_file(std::string_view a, std::string_view b) {
  std::error_code missing;
  return is_local(a) && is_local(b) && std::filesystem::equivalent(split_uri(a).path, split_uri(b).path, missing);
}

std::string moved_path(std::string_view path, std::string_view from, std::string_view to) {
  return std::string(to) + normal_path(path).substr(normal_path(from).size());
}

std::string join_path(std::string_view folder, std::string_view name) {
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(name);
}

std::string_view parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string absolute_location(std::string_view location) {
  std::string result(location);
  if (split_uri(location).scheme.empty())
    result = std::filesystem::absolute(result.empty() ? "." : result).lexically_normal();
  while (result.size() > 1 && result.ends_with('/')) result.pop_back();
  return result;
}

}  // namespace bergy
