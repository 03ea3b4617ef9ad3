// Iceberg's tables and views on a branch or tag of Nessie.
#include <algorithm>
#include <map>
#include <set>

#include "base/errors.h"
#include "base/transformed.h"
#include "bergy/util/json.h"
#include "bergy/util/text.h"
#include "catalog/file_catalogs.h"
#include "catalog/json_metastore.h"
#include "catalog/metastores.h"
#include "catalog/rest/json.h"
#include "format/properties.h"
#include "format/schema_json.h"
#include "net/http.h"
#include "net/identity.h"
#include "net/settings.h"

namespace bergy {
namespace {

// Namespaces, tables and views have their keys in one tree.
using NessieKey = std::vector<std::string>;

struct NessieContents {
  Json reference;              // as it was when they were read
  std::vector<Json> contents;  // for each key that was asked for; null if it has none
};

struct NessieOperation {
  NessieKey key;
  Json content;            // null deletes the key
  bool unchanged = false;  // instead, only require that no one else has changed it
};

// Java takes each with and without the prefix.
std::optional<std::string> setting(const Properties& settings, const std::string& key) {
  return first_property(settings, {key, "nessie." + key});
}

Headers headers_for(const Properties& settings) {
  Headers headers = {{"Content-Type", "application/json"}, {"Accept", "application/json"}};
  const std::string type = lower(setting(settings, "authentication.type").value_or("bearer"));
  if (type == "none") return headers;
  if (type != "bearer") {
    throw Error(Unsupported, fmt::format("the authentication.type {} is not supported", upper(type)),
                "give a bearer token in the setting token, or use Nessie's Iceberg REST endpoint");
  }
  auto token = setting(settings, "authentication.token");
  if (!token) token = setting(settings, "token");
  if (token) headers.emplace_back("Authorization", "Bearer " + std::string(trim(*token)));
  return headers;
}

Json key_json(const NessieKey& key) { return Json().add("elements", json_array(key)); }
NessieKey key_from(const Json& json) { return strings_from_json(json.elements("elements")); }

// The server refuses the whole request for a key that it could not hold.
bool is_valid(const NessieKey& key) {
  const std::string all = join(key, "");
  return !key.empty() && key.size() <= 20 && std::ranges::count(key, "") == 0 && is_utf8(all) &&
         first_code_points(all, 500).size() == all.size() &&
         std::ranges::none_of(all, [](unsigned char c) { return c < 32 || c == 127; });
}

// In the Common Expression Language, whose strings take JSON's escapes.
std::string filter_for(std::string_view type, const std::optional<NessieKey>& parent) {
  std::string filter = fmt::format("entry.contentType == '{}'", type);
  if (!parent) return filter;
  filter += fmt::format(" && size(entry.keyElements) == {}", parent->size() + 1);
  for (size_t i = 0; i < parent->size(); ++i)
    filter += fmt::format(" && entry.keyElements[{}] == {}", i, Json((*parent)[i]).dump());
  return filter;
}

// Anything else would be read as a hash, or as a step back from one.
bool is_reference_name(std::string name) {
  if (name.starts_with('.')) return false;
  std::erase_if(name, [](char c) { return c == '.' || c == '/'; });
  return is_host_label(name);
}

// The @ ends a name that has slashes, whether or not a hash follows.
std::string in_path(const std::string& name, const std::string& hash) {
  return percent_encode(name + (hash.empty() && name.find('/') == std::string::npos ? "" : "@") + hash);
}

std::string in_path(const Json& reference) {
  const std::string hash = reference["hash"].string();
  return reference["type"].string() == "DETACHED" ? in_path("", hash) : in_path(reference["name"].string(), hash);
}

bool quotes_token(std::string_view text, const Headers& headers) {
  return std::ranges::any_of(headers, [&](const auto& header) {
    return header.first == "Authorization" &&
           text.find(header.second.substr(header.second.find(' ') + 1)) != std::string_view::npos;
  });
}

// Version 2 of Nessie's API, on one reference. Safe to use from several threads.
class NessieClient {
 public:
  NessieClient(const Properties& settings, std::shared_ptr<Runtime> runtime)
      : url_(without_final_slash(string_property(settings, "uri").value_or(""))),
        name_(setting(settings, "ref").value_or("-")),
        hash_(setting(settings, "ref.hash").value_or("")),
        headers_(headers_for(settings)),
        http_{{.setting = "uri"}, std::move(runtime)} {
    const char* example = "write it as https://host:19120/api/v2";
    if (!url_.starts_with("http://") && !url_.starts_with("https://"))
      throw Error(InvalidInput, "the setting uri does not name a Nessie server", example);
    if (url_.ends_with("/v1")) throw Error(Unsupported, "version 1 of Nessie's API is not supported", example);
    if (!is_reference_name(name_))
      throw Error(InvalidInput, "the setting ref is no name of a branch or tag: " + name_, "a hash goes into ref.hash");
    if (hash_.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)
      fail(InvalidInput, "the setting ref.hash is no hash of a commit: {}", hash_);
  }

  // At the head, or at a reference that an earlier read gave.
  NessieContents read(const std::vector<NessieKey>& keys, const Json& at = {}) const {
    NessieContents result{{}, std::vector<Json>(keys.size())};
    Json::Array wanted;
    for (const NessieKey& key : keys) {
      if (is_valid(key)) wanted.push_back(key_json(key));
    }
    if (wanted.empty()) return result;
    const Json reply = answer(send(at.is_null() ? in_path(name_, hash_) : in_path(at), "contents",
                                   Json().add("requestedKeys", wanted), true));
    result.reference = reply["effectiveReference"];
    for (const Json& found : reply.elements("contents")) {
      const auto key = std::ranges::find(keys, key_from(found["key"]));
      if (key != keys.end()) result.contents[key - keys.begin()] = found["content"];
    }
    return result;
  }

  // The keys of all contents of a type, or of those directly under `parent`.
  std::vector<NessieKey> list(std::string_view type, const std::optional<NessieKey>& parent) const {
    std::vector<NessieKey> keys;
    if (parent && !is_valid(*parent)) return keys;
    std::set<std::string> seen;
    std::string reference = in_path(name_, hash_);
    for (Query query = {{"filter", filter_for(type, parent)}, {"max-records", "250"}};;) {
      const Json page = answer(send(reference, with_query("entries", query), {}, true));
      for (const Json& entry : page.elements("entries")) {
        const NessieKey& key = keys.emplace_back(key_from(entry["name"]));
        if (key.empty() || (parent && !std::equal(key.begin(), key.end() - 1, parent->begin(), parent->end())))
          fail(Corrupt, "it lists the key '{}', which was not asked for", join(key, "."));
      }
      const Json* more = page.find("hasMore");
      if (!more || !more->boolean()) return keys;
      const std::string& token = page["token"].string();
      if (!seen.insert(token).second)
        fail(Unavailable, "the pages of Nessie at {} go round in a circle", origin_of(url_));
      query.resize(2);
      query.emplace_back("page-token", token);
      reference = in_path(page["effectiveReference"]);  // so that all pages are of one commit
    }
  }

  // Returns false, and changes nothing, if one of the keys has changed since `base` was read. Throws CommitUnknown.
  bool commit(const NessieContents& base, const std::string& message,
              const std::vector<NessieOperation>& operations) const {
    if (!std::ranges::all_of(operations, is_valid, &NessieOperation::key))
      fail(InvalidInput, "a name in Nessie has at most 20 parts and 500 characters, none of them a control character");
    if (!hash_.empty() || base.reference["type"].string() != "BRANCH") {
      throw Error(
          Denied,
          fmt::format("cannot commit to {} of Nessie", hash_.empty() ? "the tag " + name_ : "the hash " + hash_),
          "name a branch in the setting ref, and leave out ref.hash");
    }
    Json about = Json().add("message", message).add("authors", Json::Array{local_user()});
    about.add("allProperties", Json().add("application-type", Json::Array{"iceberg"}));
    const Json changes = json_array(operations, [](const NessieOperation& operation) {
      const char* type = operation.unchanged ? "UNCHANGED" : operation.content.is_null() ? "DELETE" : "PUT";
      Json json = Json().add("type", type).add("key", key_json(operation.key));
      return operation.content.is_null() ? json : json.add("content", operation.content);
    });
    const HttpResponse response = send(in_path(base.reference), "history/commit",
                                       Json().add("commitMeta", about).add("operations", changes), false);
    if (!response.ok() && response.status != 409) fail_with(response, true);
    return response.ok();
  }

 private:
  HttpResponse send(const std::string& reference, const std::string& path, const Json& body, bool repeatable) const {
    const std::string text = body.is_null() ? "" : body.dump();
    return http_.send({.method = body.is_null() ? "GET" : "POST",
                       .url = fmt::format("{}/trees/{}/{}", url_, reference, path),
                       .headers = headers_,
                       .body = text,
                       .repeatable = repeatable});
  }

  Json answer(const HttpResponse& response) const {
    if (!response.ok()) fail_with(response, false);
    try {
      Json json = Json::parse(response.body);
      if (json.find("effectiveReference")) return json;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): reported below
    }
    throw Error(Unavailable, fmt::format("{} does not answer as Nessie does", origin_of(url_)),
                "check the setting uri, which ends in /api/v2");
  }

  [[noreturn]] void fail_with(const HttpResponse& response, bool writes) const {
    const int status = response.status;
    std::string message = fmt::format("Nessie at {} answered {}", origin_of(url_), status);
    std::string code;
    try {
      const Json error = Json::parse(response.body);
      code = error.find_string("errorCode").value_or("");
      // A server that refuses a token may quote it.
      if (const auto text = error.find_string("message"); text && status != 401 && !quotes_token(*text, headers_))
        message += fmt::format(": {}", first_code_points(*text, 1000));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a proxy's page says no more than its status
    }
    if (writes && response.repeated) throw Error(CommitUnknown, message);
    if (status == 401 || status == 403)
      throw Error(Denied, message, "check the setting token and what it permits, and the setting uri");
    // NotFound would say that the table is missing.
    if (code == "REFERENCE_NOT_FOUND") throw Error(InvalidInput, message, "check the settings ref and ref.hash");
    if (status == 429) throw Error(Unavailable, message, "try again later");
    if (status >= 500 || status == 408) throw Error(writes ? CommitUnknown : Unavailable, message);
    throw Error(InvalidInput, message, code == "BAD_REQUEST" ? "" : "check the setting uri, which ends in /api/v2");
  }

  std::string url_;
  std::string name_;  // of the reference; `-` is the server's default branch
  std::string hash_;  // empty: its head
  Headers headers_;
  HttpClient http_;
};

constexpr const char* kNamespace = "NAMESPACE";

const char* content_type(EntryType type) { return type == EntryType::Table ? "ICEBERG_TABLE" : "ICEBERG_VIEW"; }

bool is(const Json& content, std::string_view type) { return !content.is_null() && content["type"].string() == type; }

NessieKey key_of(const Name& name) {
  NessieKey key = name.space;
  key.push_back(name.name);
  return key;
}

Metastore::Entry entry_of(const Json& content) {
  for (const EntryType type : {EntryType::Table, EntryType::View}) {
    if (is(content, content_type(type))) return {type, content["metadataLocation"].string()};
  }
  return {};
}

// Java makes these ids current when it loads the table, so they must agree with the file.
Json content_for(const Metastore::Swap& swap) {
  Json content = Json().add("type", content_type(swap.type())).add("metadataLocation", swap.next);
  if (swap.view) {
    content.add("versionId", Json::parse(swap.view->json)["current-version-id"]);
    return content.add("schemaId", swap.view->current.schema.id).add("sqlText", "-").add("dialect", "-");
  }
  const TableMetadata& table = *swap.table;
  content.add("snapshotId", table.head() ? table.head()->id : -1).add("schemaId", table.current_schema_id);
  return content.add("specId", table.default_spec_id).add("sortOrderId", table.default_sort_order_id);
}

Json without_id(const Json& content) {
  Json::Object members = content.object();
  std::erase_if(members, [](const auto& member) { return member.first == "id"; });
  return members;
}

// What turns `before` into `after`. A key that changes hands is deleted, and then takes only a content that is new.
void add_operations(const NessieKey& key, const Json& before, const Json& after, std::vector<NessieOperation>& all) {
  if (before.dump() == after.dump()) return all.push_back({key, {}, true});
  const bool same = !before.is_null() && !after.is_null() && before.find_string("id") == after.find_string("id");
  if (!before.is_null() && !same) all.push_back({key});
  if (!after.is_null()) all.push_back({key, before.is_null() || same ? after : without_id(after)});
}

class NessieMetastore : public Metastore {
 public:
  NessieMetastore(const Properties& settings, std::shared_ptr<Runtime> runtime)
      : client_(settings, std::move(runtime)) {}

  Traits traits() const override {
    return {
        .product = "Nessie",
        .why_files_are_shared = "it is in Nessie, whose other branches, tags and earlier commits may share its files",
        .swaps_together = true};
  }

  std::vector<Namespace> namespaces() override { return client_.list(kNamespace, std::nullopt); }

  std::optional<Properties> namespace_properties(const Namespace& space) override {
    const Json content = client_.read({space}).contents[0];
    return is(content, kNamespace) ? std::optional(properties_from_json(content.find("properties"))) : std::nullopt;
  }

  // Nessie wants the parents to exist, so the same commit creates those that do not.
  bool create_namespace(const Namespace& space, const Properties& properties) override {
    std::vector<NessieKey> keys;
    for (auto end = space.begin(); end != space.end();) keys.emplace_back(space.begin(), ++end);
    for (size_t attempt = 0; attempt <= space.size(); ++attempt) {  // a rival may create each of them first
      const NessieContents base = client_.read(keys);
      std::vector<NessieOperation> operations;
      for (size_t i = 0; i < keys.size(); ++i) {
        if (is(base.contents[i], kNamespace)) continue;
        if (!base.contents[i].is_null())
          fail(AlreadyExists, "{} already exists, and in Nessie a namespace cannot share its name", to_string(keys[i]));
        Json content = Json().add("type", kNamespace).add("elements", json_array(keys[i]));
        operations.push_back(
            {keys[i], content.add("properties", to_json(keys[i] == space ? properties : Properties()))});
      }
      if (!base.contents.back().is_null()) return false;
      if (client_.commit(base, "Create the namespace " + to_string(space), operations)) return true;
    }
    fail(Conflict, "cannot create the namespace {}: others keep changing it or its parents", to_string(space));
  }

  void update_namespace(const Namespace& space, const Properties& set,
                        const std::vector<std::string>& remove) override {
    const NessieContents base = client_.read({space});
    const Json& old = base.contents[0];
    if (!is(old, kNamespace)) fail_no_namespace(space);
    Json content = Json().add("type", kNamespace).add("id", old["id"]).add("elements", json_array(space));
    content.add("properties", to_json(updated_properties(properties_from_json(old.find("properties")), set, remove)));
    if (!client_.commit(base, "Update the namespace " + to_string(space), {{space, content}}))
      fail(Conflict, "cannot update the namespace {}: it has just changed", to_string(space));
  }

  void drop_namespace(const Namespace& space) override {
    const NessieContents base = client_.read({space});
    if (!is(base.contents[0], kNamespace)) fail_no_namespace(space);
    if (!client_.commit(base, "Drop the namespace " + to_string(space), {{space}}))
      fail(Conflict, "cannot drop the namespace {}: it is not empty, or has just changed", to_string(space));
  }

  std::vector<std::string> list(const Namespace& space, EntryType type) override {
    return transformed(client_.list(content_type(type), space), [](const NessieKey& key) { return key.back(); });
  }

  std::optional<Entry> find(const Name& name) override {
    const Json content = client_.read({key_of(name)}).contents[0];
    return content.is_null() ? std::nullopt : std::optional(entry_of(content));
  }

  bool swap(const Swap& swap) override {
    const NessieKey key = key_of(swap.name);
    const NessieContents base = client_.read({key});
    const Json& old = base.contents[0];
    if (swap.expected.empty() ? !old.is_null() : entry_of(old).metadata_location != swap.expected) return false;
    Json content = content_for(swap);
    if (!old.is_null()) content.add("id", old["id"]);  // the same on every reference, for as long as the table lives
    const std::string message = fmt::format("{} the {} {}", old.is_null() ? "Create" : "Update",
                                            swap.view ? "view" : "table", to_string(swap.name));
    if (client_.commit(base, message, {{key, content}})) return true;
    throw RefusedOnArrival();
  }

  bool swap_together(const std::vector<Swap>& swaps, std::span<const Move> moves) override {
    std::map<NessieKey, Json> next;
    for (const Swap& swap : swaps) next[key_of(swap.name)];
    for (const Move& move : moves) {
      for (const auto& side : {move.before, move.after}) {
        if (side) next[key_of(side->name)];
      }
    }
    const auto keys = transformed(next, [](const auto& entry) { return entry.first; });
    const NessieContents base = client_.read(keys);
    for (size_t i = 0; i < keys.size(); ++i) next[keys[i]] = base.contents[i];
    if (!make(moves, next) || !make(swaps, next)) return false;
    std::vector<NessieOperation> operations;
    for (size_t i = 0; i < keys.size(); ++i) add_operations(keys[i], base.contents[i], next[keys[i]], operations);
    std::ranges::stable_partition(operations, [](const NessieOperation& o) { return o.content.is_null(); });
    if (client_.commit(base, "Change several tables at once", operations)) return true;
    throw RefusedOnArrival();
  }

  // Any key that is read tells the head's hash.
  Catalog::Lookup freeze() override {
    return [this, at = client_.read({{"bergy"}}).reference](const Name& name) -> std::optional<Catalog::Entry> {
      const auto [type, file] = entry_of(client_.read({key_of(name)}, at).contents[0]);
      return type ? std::optional(Catalog::Entry{*type, file}) : std::nullopt;
    };
  }

  bool rename(const Name& from, const Name& to) override {
    const NessieContents base = client_.read({key_of(from), key_of(to)});
    return entry_of(base.contents[0]).type && base.contents[1].is_null() &&
           client_.commit(base, fmt::format("Rename {} to {}", to_string(from), to_string(to)),
                          {{key_of(from)}, {key_of(to), base.contents[0]}});
  }

  bool erase(const Name& name) override {
    const NessieContents base = client_.read({key_of(name)});
    if (!entry_of(base.contents[0]).type) return false;
    if (client_.commit(base, "Drop " + to_string(name), {{key_of(name)}})) return true;
    throw Error(Conflict, fmt::format("cannot drop {}: it has just changed", to_string(name)), "try again");
  }

 private:
  // These two change the contents as the commit will, or return false if those are not as expected.
  static bool make(std::span<const Move> moves, std::map<NessieKey, Json>& contents) {
    std::map<std::string, Json> taken;  // by their metadata files
    for (const auto& [subject, before, after] : moves) {
      if (before) {
        const Json& old = taken[before->value] = std::exchange(contents[key_of(before->name)], {});
        if (entry_of(old).metadata_location != before->value) return false;
      }
      if (!after) continue;
      if (!taken.contains(after->value)) fail(Unsupported, "Nessie cannot bring an entry back as a part of one commit");
      if (!std::exchange(contents[key_of(after->name)], taken[after->value]).is_null()) return false;
    }
    return true;
  }

  static bool make(const std::vector<Swap>& swaps, std::map<NessieKey, Json>& contents) {
    for (const Swap& swap : swaps) {
      Json& content = contents[key_of(swap.name)];
      if (swap.expected.empty() ? !content.is_null() : entry_of(content).metadata_location != swap.expected)
        return false;
      if (swap.next == swap.expected) continue;
      const auto id = content.is_null() ? std::nullopt : content.find_string("id");
      content = content_for(swap).add("id", id);
    }
    return true;
  }

  NessieClient client_;
};

}  // namespace

std::shared_ptr<Metastore> nessie_metastore(const Properties& settings, std::shared_ptr<Runtime> runtime) {
  return std::make_shared<JsonMetastore<NessieMetastore>>(settings, std::move(runtime));
}

}  // namespace bergy
