// The `bergy` command: its options and subcommands.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include <fmt/format.h>
#include "bergy/frontend/commands.h"
#include "bergy/frontend/input_options.h"
#include "bergy/frontend/procedures.h"
#include "bergy/frontend/server.h"
#include "bergy/load.h"
#include "bergy/util/text.h"
#include "cli/completion.h"
#include "cli/embedded.h"
#include "cli/job.h"
#include "cli/ray_relay.h"
#include "cli/shell.h"
#include "cli/terminal.h"

namespace bergy {
namespace {

constexpr int kWrongUsage = 2;

std::string hyphenated(std::string_view name) { return join(split(name, '_'), "-"); }

std::string read_script(const std::string& path) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::istream& in = path == "-" ? std::cin : file;
  std::string script;
  std::array<char, 1 << 16> buffer{};
  while (in) script.append(buffer.data(), in.read(buffer.data(), buffer.size()).gcount());
  if (!in.eof() || in.bad())
    throw Error(ErrorKind::NotFound,
                fmt::format("cannot read the script {}: {}", path, std::generic_category().message(errno)));
  return script;
}

OptionShape shape_of(const CLI::Option& option) {
  OptionShape shape{.help = option.get_description(),
                    .takes_value = option.get_items_expected_max() > 0,
                    .is_positional = option.get_positional(),
                    .is_table = option.check_name("table")};
  for (const std::string& name : option.get_lnames()) shape.names.push_back("--" + name);
  for (const std::string& name : option.get_snames()) shape.names.push_back("-" + name);
  if (const auto type = split(option.get_type_name(), '{'); type.size() == 2)  // as in TEXT:{table,json,csv}
    shape.choices = split(split(type[1], '}')[0], ',');
  return shape;
}

CommandShape shape_of(const CLI::App& command) {
  CommandShape shape{command.get_aliases(), command.get_description()};
  shape.names.push_back(command.get_name());
  for (const CLI::Option* option : command.get_options()) shape.options.push_back(shape_of(*option));
  for (const CLI::App* inner : command.get_subcommands({})) shape.commands.push_back(shape_of(*inner));
  return shape;
}

class CommandLine {
 public:
  CommandLine() {
    app_.fallthrough()->set_version_flag("--version", "bergy " + std::string(version()));
    app_.require_subcommand(0, 1)->footer(
        "Exit status: 0 done; 1 failed; 2 wrong usage; 3 conflict; 4 a check failed; 5 commit outcome unknown.");
    add_global_options();
    add_sql();
    add_load();
    add_plan();
    add_log();
    add_run();
    add_serve();
    add_token();
    add_plain("doctor", "Try each catalog and its storage, and say what is wrong",  // also where no session can start
              [this] { print_result(diagnose(options_), output_, TimeZone()); });
    add_plain("demo", "Undo a bad job and a bad DELETE, in a temporary folder or in --warehouse",
              [this] { run_demo(typed_warehouse(), options_.runtime, output_); });
    add_plain("completion", "Print the script with which a shell completes this command",
              [this] { print(embedded_text("bergy." + shell_)); })
        ->add_option("shell", shell_, "The shell")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
    for (const Procedure& procedure : procedures()) add_procedure(procedure);
    add("reference", "Print the reference page of the procedures", [](Session&) { print(procedure_reference()); });
  }

  int run(int argc, char** argv) {
    if (argc > 1 && std::string_view(argv[1]) == "__complete") {
      for (const Procedure& procedure : procedures()) add_parameters(procedure);
      print(complete(shape_of(app_), std::vector<std::string>(argv + 2, argv + argc)));
      return 0;
    }
    try {
      // What follows `--` is the job's own, and is not parsed.
      char** const dashes = std::find(argv, argv + argc, std::string_view("--"));
      const bool has_job = dashes != argv + argc && std::find(argv, dashes, std::string_view("run")) != dashes;
      if (has_job) job_.command.assign(dashes + 1, argv + argc);
      app_.parse(words_to_parse({argv + 1, has_job ? dashes : argv + argc}));
      if (app_.got_subcommand("run") == job_.command.empty())
        throw CLI::ValidationError("the form is  bergy run -- COMMAND...");
      check_values();
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      const Error usage = explain(error);
      report_error(Error(usage.kind, without_url_secrets(usage.message), usage.hint));
      return kWrongUsage;
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return kWrongUsage;
    }
    output_.format = format_ == "json"                             ? OutputFormat::Json
                     : format_ == "csv" || output_.for_spreadsheet ? OutputFormat::Csv
                                                                   : OutputFormat::Table;
    if (memory_limit_) options_.runtime->memory_limit = *parse_size(*memory_limit_);
    // Arrow's allocator otherwise keeps some 50 MB of freed memory, which counts under a small limit.
    if (options_.runtime->memory_limit < 200'000'000) setenv("MIMALLOC_PURGE_DELAY", "0", 0);
    // So that `--warehouse warehouse` counts as a choice too.
    if (app_.count("--warehouse") > 0 && options_.warehouse == SessionOptions().warehouse)
      options_.warehouse.insert(0, "./");
    attach_terminal(*options_.runtime);
    actions_.at(app_.get_subcommands()[0])();
    return 0;
  }

 private:
  // Last first, as the parser takes them. `backup create` is the subcommand backup-create.
  std::vector<std::string> words_to_parse(std::vector<std::string> words) const {
    const auto is_command = [&](const std::string& word) {
      return !app_.get_subcommands([&](const CLI::App* command) { return command->check_name(word); }).empty();
    };
    const auto pair = std::ranges::adjacent_find(words, [&](const std::string& word, const std::string& next) {
      return is_command(word) || (word == "backup" && is_command("backup-" + next));
    });
    if (words == std::vector<std::string>{"backup", "--help"})
      words.pop_back();  // whose error names its commands
    else if (pair != words.end() && *pair == "backup") {
      *pair += "-" + pair[1];
      words.erase(pair + 1);
    }
    return {words.rbegin(), words.rend()};
  }

  CLI::App* add_plain(const std::string& name, const std::string& summary, std::function<void()> action) {
    CLI::App* command = app_.add_subcommand(name, summary)->footer("");
    actions_[command] = std::move(action);
    return command;
  }

  CLI::App* add(const std::string& name, const std::string& summary, std::function<void(Session&)> action) {
    return add_plain(name, summary, [this, action = std::move(action)] {
      options_.connect_ray = relay_to_ray;  // never for serve, whose clients must not start programs
      Session session(options_);
      if (dialect_) session.query("SET dialect = " + *dialect_);
      action(session);
      if (session.in_transaction())
        throw Error(ErrorKind::InvalidInput, "the input ended inside a transaction, which was rolled back",
                    "end it with COMMIT");
    });
  }

  // The variable names the user's real warehouse, and is not meant for the demonstration.
  std::optional<std::string> typed_warehouse() const {
    const CLI::Option* option = app_.get_option("--warehouse");
    const char* variable = std::getenv("BERGY_WAREHOUSE");
    if (option->empty() || (variable && option->results().back() == variable)) return std::nullopt;
    return options_.warehouse;
  }

  void show(Session& session, const Result& result, bool changed = false) const {
    print_result(result, output_, state_of(session).time_zone, changed);
  }

  // An empty value is most often a shell variable that was not set, and must not pass for an option left out.
  void check_values() const {
    for (const CLI::Option* option : options_in_effect()) {
      const bool may_be_empty = option->check_lname("command") || option->check_lname("null");
      if (!may_be_empty && std::ranges::count(option->results(), "") > 0)
        throw CLI::ValidationError(option->get_name() + " is empty");
    }
    if (output_.for_spreadsheet && !format_.empty() && format_ != "csv")
      throw CLI::ValidationError("--for-spreadsheet prints CSV, and not " + format_);
  }

  std::vector<const CLI::Option*> options_in_effect() const {
    auto options = app_.get_options();
    for (const CLI::App* command : app_.get_subcommands())
      std::ranges::copy(command->get_options(), std::back_inserter(options));
    return options;
  }

  Error explain(const CLI::ParseError& error) const {
    const auto chosen = app_.get_subcommands();
    const auto extras = app_.remaining(true);
    const std::string help = fmt::format("see  bergy {}--help", chosen.empty() ? "" : chosen[0]->get_name() + " ");
    if (extras.empty()) return {ErrorKind::InvalidInput, error.what(), help};
    std::vector<std::string> names;
    if (extras[0].starts_with('-')) {
      for (const CLI::Option* option : options_in_effect()) {
        for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
      }
      const std::string given = split(extras[0], '=')[0];
      const std::string nearest = suggest(given, names);
      return {ErrorKind::InvalidInput, "there is no option " + given, nearest.starts_with("did") ? nearest : help};
    }
    if (!chosen.empty()) {
      return {ErrorKind::InvalidInput, "the argument " + extras[0] + " is one too many",
              chosen[0]->get_name() == "sql" ? "give statements with -c, or a script with -f" : help};
    }
    if (extras[0] == "backup")
      return {ErrorKind::InvalidInput, "the form is  bergy backup create|list|verify|prune|restore PLACE",
              "see  bergy backup create --help"};
    for (const CLI::App* command : app_.get_subcommands({})) {
      names.push_back(command->get_name());
      std::ranges::copy(command->get_aliases(), std::back_inserter(names));
    }
    return {ErrorKind::InvalidInput, "there is no subcommand " + extras[0], suggest(extras[0], names)};
  }

  void add_global_options() {
    app_.add_option("--warehouse", options_.warehouse, "The folder of the embedded catalog")
        ->envname("BERGY_WAREHOUSE")
        ->type_name("DIR")
        ->capture_default_str();
    app_.add_option("--catalog", options_.catalog, "The default catalog; else default-catalog, the only one, or lake")
        ->type_name("NAME");
    app_.add_option("--config", options_.config, "Named catalogs, in the form of .pyiceberg.yaml")
        ->envname("BERGY_CONFIG")
        ->type_name("FILE");
    app_.add_option("--dialect", dialect_, "Whose SQL it is; else BERGY_DIALECT, or duckdb")
        ->check(CLI::IsMember({"duckdb", "spark", "trino"}));
    app_.add_option("--format", format_, "How results are printed")->check(CLI::IsMember({"table", "json", "csv"}));
    app_.add_flag("--for-spreadsheet", output_.for_spreadsheet,
                  "CSV in which text that looks like a formula stays text");
    app_.add_option("--threads", options_.runtime->threads, "All cores if not given")->check(CLI::Range(1, 1024));
    app_.add_option("--memory-limit", memory_limit_, "Such as 2GB, at least 32MB; half of the machine's if not given")
        ->type_name("SIZE")
        ->check([](const std::string& text) {
          return parse_size(text) >= 32'000'000 ? "" : "expected a size of at least 32MB";
        });
  }

  void add_sql() {
    CLI::App* command =
        add("sql", "Run SQL from -c, from -f, from standard input, or in a shell", [this](Session& session) {
          for (const std::string& setting : variables_) {
            const size_t sign = setting.find('=');
            session.query_with(fmt::format("SET VARIABLE {} = ?", quote(setting.substr(0, sign), '`')),
                               {{"1", {{Kind::String}, setting.substr(sign + 1)}}});
          }
          if (!sql_ && !script_ && isatty(STDIN_FILENO) != 0) return run_shell(session, output_);
          run_script(session, sql_ ? *sql_ : read_script(script_.value_or("-")), output_, echo_);
        });
    // Bound directly, an empty -c would count as none.
    command
        ->add_option_function<std::string>(
            "-c,--command", [this](const std::string& text) { sql_ = text; }, "The statements")
        ->type_name("SQL")
        ->excludes(command->add_option("-f,--file", script_, "A script")->type_name("FILE"));
    command->add_option("--set", variables_, "For getvariable('NAME'), or ${NAME} in Spark's dialect; may be repeated")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false)
        ->check([](const std::string& text) {
          return text.find('=') != std::string::npos && text[0] != '=' ? "" : "expected NAME=VALUE";
        });
    command->add_flag("--echo", echo_, "Show each statement before its result");
  }

  void add_load() {
    CLI::App* command =
        add("load", "Load CSV, TSV, JSON, JSON Lines or Parquet files as one commit", [this](Session& session) {
          load_.mode = mode_ == "upsert"      ? LoadRequest::Upsert
                       : mode_ == "overwrite" ? LoadRequest::Overwrite
                                              : LoadRequest::Append;
          if (load_.files.empty() && isatty(STDIN_FILENO) != 0)
            throw Error(ErrorKind::InvalidInput, "there is nothing to load", "name files, or pipe rows in");
          if (load_.files.empty()) load_.files = {"-"};
          show(session, load_files(session, load_), true);
        });
    command->add_option("table", load_.table, "The table; it is created if it is absent")->required();
    command->add_option("files", load_.files, "Files, folders or quoted patterns; - or none for standard input");
    command->add_option("--mode", mode_, "append if not given; upsert updates rows by the identifier fields")
        ->check(CLI::IsMember({"append", "overwrite", "upsert"}));
    command->add_flag("--equality-deletes", load_.equality_deletes,
                      "Upsert without reading the table; some engines cannot read the result");
    command->add_option("--branch", load_.branch, "Commit to this branch, which is created from main if it is missing");
    command->add_option("--partition-by", load_.partition_by, "For a new table, such as 'day(ts), region'");
    command->add_option("--key", load_.key, "A new table's identifier fields, or what an upsert matches rows by")
        ->delimiter(',')
        ->allow_extra_args(false);
    InputOptions& input = load_.input;
    command->add_flag("--evolve-schema", input.evolve_schema,
                      "Add the columns and fields that the table lacks, and widen types");
    for (const InputOption& option : kInputOptions) {
      const std::string name = "--" + hyphenated(option.name);
      const std::string help(option.help);
      std::visit(
          [&]<class T>(T InputOptions::* member) {
            if constexpr (std::is_same_v<T, bool>) {
              command->add_flag(name, input.*member, help);
            } else {
              command->add_option(name, input.*member, help)->allow_extra_args(false);
            }
          },
          option.member);
    }
  }

  void add_plan() {
    CLI::App* command = add("plan", "Show which files a scan reads, and which it skips",
                            [this](Session& session) { show(session, plan_table(session, plan_)); });
    command->add_option("table", plan_.table, "The table")->required();
    command->add_option("--where", plan_.where, "A condition")->type_name("SQL");
    command->add_option("--version", plan_.version, "A snapshot id, a ref or a timestamp");
    command->add_flag("--summary", plan_.summary, "One row of totals");
  }

  void add_log() {
    CLI::App* command = add("log", "Show the snapshots as a graph, newest first", [this](Session& session) {
      log_.as_graph = output_.format == OutputFormat::Table;
      show(session, log_table(session, log_));
    });
    command->add_option("table", log_.table, "A table, or a namespace for all its tables; else the whole catalog");
    command->add_option("--since", log_.since, "Only the snapshots since a timestamp, or an age such as 2h")
        ->type_name("TIME");
    command->add_option("-n,--limit", log_.limit, "Only this many snapshots")->check(CLI::PositiveNumber);
  }

  void add_run() {
    CLI::App* command =
        add("run", "Run a job on a new branch, and publish that if the job and its checks succeed",
            [this](Session& session) { show(session, run_job(session, options_, job_), !job_.ending.dry_run); });
    command->footer("The job comes last:  bergy run --check 'SELECT ...' -- python nightly.py");
    command->add_option("--check", job_.checks, "A query that must return true, or else no row; may be repeated")
        ->type_name("SQL")
        ->allow_extra_args(false);
    command->add_flag("--serve", job_.serve, "Serve the branch to other engines, at the address in BERGY_REST_URI");
    command->add_flag("--dry-run", job_.ending.dry_run, "Run the job and the checks, and then drop the branch");
    command->add_option("--on-conflict", job_.ending.on_conflict, "Whose rows win if main has changed them too; fail")
        ->check(CLI::IsMember({"fail", "source", "target"}));
    command->add_option("--identifier-columns", job_.ending.identifier_columns, "As in publish")
        ->delimiter(',')
        ->allow_extra_args(false);
    add_allowance(*command);
  }

  void add_allowance(CLI::App& command) {
    command.add_flag_callback(
        "--allow-main-changes", [this] { options_.allow_main_changes = true; },
        "On a branch, allow what main would show at once, such as a change of columns");
  }

  void add_serve() {
    CLI::App* command =
        add_plain("serve", "Serve the catalog to other engines by REST, and to people as a page", [this] {
          if (const char* token = std::getenv("BERGY_TOKEN")) serve_.token = token;
          unsetenv("BERGY_BRANCH");  // --branch has it, and the page shows main
          server::serve(options_, serve_);
        });
    command->footer(
        "Clients must send BERGY_TOKEN, or a token of --tokens. Without either, only your own user may ask.");
    command->add_option("--tokens", serve_.tokens_file, "Named tokens and their rights; see  bergy token")
        ->envname("BERGY_TOKENS_FILE")
        ->type_name("FILE");
    command->add_option("--sign-in-lifetime", serve_.sign_in_lifetime, "Of an access token that OAuth2 gives")
        ->type_name("TIME")
        ->capture_default_str();
    command
        ->add_option("--host", serve_.host,
                     "The address; any but loopback needs a token, and TLS unless it starts with http://")
        ->capture_default_str();
    command->add_option("--port", serve_.port, "0 takes any that is free")
        ->check(CLI::Range(0, 65'535))
        ->capture_default_str();
    command->add_option("--branch", serve_.branch, "Clients get this branch of every table as its main")
        ->envname("BERGY_BRANCH")
        ->type_name("NAME");
    add_allowance(*command);
    CLI::Option* read_only = command->add_flag("--read-only", serve_.read_only, "Refuse every change");
    CLI::Option* certificate = command->add_option("--tls-cert", serve_.tls_certificate, "A certificate chain, in PEM");
    CLI::Option* key = command->add_option("--tls-key", serve_.tls_key, "Its private key");
    certificate->type_name("FILE")->needs(key->type_name("FILE")->needs(certificate));
    command->add_option("--allow-root", serve_.roots, "A folder besides the warehouse for tables; may be repeated")
        ->type_name("DIR")
        ->allow_extra_args(false);
    command->add_option("--allow-host", serve_.host_names, "A name by which clients reach the server; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    command
        ->add_option("--maintain-every", serve_.maintain_every, "Such as 1h: run maintain where bergy.maintain is true")
        ->type_name("TIME")
        ->excludes(read_only);
    command->add_option("--max-body", serve_.max_body, "The largest request")->type_name("SIZE")->capture_default_str();
    command->add_option("--timeout", serve_.timeout, "For a client to send a request")
        ->type_name("TIME")
        ->capture_default_str();
  }

  void add_token() {
    CLI::App* command = add_plain("token", "Add, change, revoke or list the named tokens of a server",
                                  [this] { print(server::manage_tokens(token_)); });
    command->footer("add prints the secret, which is not kept. A running server follows each change at once.");
    command->add_option("action", token_.action, "change replaces all of a token's rights")
        ->required()
        ->check(CLI::IsMember({"add", "change", "revoke", "list"}));
    command->add_option("name", token_.name, "The token's name, which the history shows");
    command->add_option("--tokens", token_.file, "The file that  bergy serve --tokens  reads")
        ->envname("BERGY_TOKENS_FILE")
        ->type_name("FILE")
        ->required();
    command->add_option("--read", token_.read, "A namespace that it may read, or '*'; may be repeated")
        ->type_name("NAMESPACE")
        ->allow_extra_args(false);
    command->add_option("--write", token_.write, "One that it may read and change; may be repeated")
        ->type_name("NAMESPACE")
        ->allow_extra_args(false);
  }

  void add_procedure(const Procedure& procedure) {
    auto& given = arguments_[&procedure];
    CLI::App* command = add(hyphenated(procedure.name), std::string(procedure.summary), [&](Session& session) {
      Arguments arguments;
      for (const Param& param : procedure.params) {
        std::vector<std::string>& texts = given[param.name];
        if (param.type == ParamType::Id || param.type == ParamType::Ids || param.type == ParamType::Point) {
          for (std::string& text : texts) text = expand_snapshot_id(session, given["table"].at(0), text);
        }
        if (param.repeats && !texts.empty()) texts = {join(texts, "\n;")};
        if (!texts.empty())
          arguments.emplace(
              param.name, param.type >= ParamType::Ids ? Value(Value::List(texts.begin(), texts.end())) : texts.back());
      }
      // A job that hides the output of `status` must still get its alerts, in the error.
      const bool is_for_people = procedure.name != "status" || isatty(STDOUT_FILENO) != 0;
      if (given.contains("as_text") && is_for_people && format_.empty() && !output_.for_spreadsheet)
        arguments.emplace("as_text", true);
      if (procedure.name == "ingest") finish_on_signals(*options_.runtime);
      const bool dry_run = std::ranges::count(given["dry_run"], "true") > 0;
      show(session, session.call(procedure.name, arguments), procedure.effect != Effect::Reads && !dry_run);
    });
    command->group("Procedures")->footer(fmt::format("In SQL:  CALL system.{}({})", procedure.name, procedure.example));
    if (!procedure.short_name.empty()) command->alias(std::string(procedure.short_name));
    // Defining the options of every procedure would take a quarter as long as a rollback.
    command->preparse_callback([this, &procedure](size_t) { add_parameters(procedure); });
  }

  // Required arguments can also be given in order, without their names.
  void add_parameters(const Procedure& procedure) {
    CLI::App* command = app_.get_subcommand(hyphenated(procedure.name));
    auto& given = arguments_[&procedure];
    for (const Param& param : procedure.params) {
      if (param.is_idle) continue;
      const std::string name = hyphenated(param.name);
      const std::string help(param.help);
      if (param.type == ParamType::Boolean) {
        command->add_flag_function(
            "--" + name, [&texts = given[param.name]](int64_t count) { texts = {count > 0 ? "true" : "false"}; }, help);
        continue;
      }
      const bool positional = param.required || name == "table" || name == "operation-id" ||
                              (param.type == ParamType::Point && name == "to");
      CLI::Option* option =
          command->add_option(positional ? fmt::format("{0},--{0}", name) : "--" + name, given[param.name], help);
      option->type_name(param.type == ParamType::Map ? "KEY=VALUE" : upper(to_string(param.type)))
          ->required(param.required && procedure.params[0].required)
          ->allow_extra_args(false);
      if (param.type < ParamType::Ids && !param.repeats)
        option->expected(1)->multi_option_policy(CLI::MultiOptionPolicy::Throw);
      if (param.type == ParamType::Ids || param.type == ParamType::Texts) option->delimiter(',');
      if (param.type == ParamType::Integer)
        option->check([](const std::string& text) { return parse_integer(text) ? "" : text + " is no whole number"; });
    }
  }

  CLI::App app_{"Apache Iceberg without a JVM.", "bergy"};
  std::map<const CLI::App*, std::function<void()>> actions_;
  std::map<const Procedure*, std::map<std::string_view, std::vector<std::string>>> arguments_;
  SessionOptions options_;
  OutputOptions output_;
  std::string format_, mode_, shell_;
  std::optional<std::string> memory_limit_, dialect_, sql_, script_;
  std::vector<std::string> variables_;
  bool echo_ = false;
  Job job_;
  LoadRequest load_;
  PlanRequest plan_;
  LogRequest log_;
  server::ServeOptions serve_;
  server::TokenCommand token_;
};

}  // namespace
}  // namespace bergy

int main(int argc, char** argv) {
  bergy::guard_standard_streams();
  try {
    return bergy::CommandLine().run(argc, argv);
  } catch (const bergy::OutputLost& lost) {
    if (lost.reader_left) bergy::end_by_broken_pipe();
    return bergy::report_error(lost);
  } catch (const bergy::JobFailed& failed) {
    bergy::report_error(failed);
    return failed.status;
  } catch (const std::exception& error) {
    return bergy::report_error(error);
  }
}
