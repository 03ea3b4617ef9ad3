// The procedure that keeps tables in step with a folder, a database or a topic.
#include "bergy/frontend/input_options.h"
#include "procedures/procedure.h"

namespace bergy {
namespace {

std::vector<Procedure> with_input_options(std::vector<Procedure> list) {
  using enum ParamType;
  constexpr std::array kTypes = {Boolean, Integer, Text, Texts};  // in the order of InputOption::member
  for (const InputOption& option : kInputOptions)
    list[0].params.push_back({option.name, kTypes.at(option.member.index()), option.help});
  return list;
}

}  // namespace

std::vector<Procedure> stream_procedures() {
  using enum ParamType;
  return with_input_options({
      {"ingest",
       "Keep tables in step with a folder, a PostgreSQL database or a Kafka topic",
       "'exports/orders', 'shop.arrivals', once => true",
       Effect::Commits,
       {
           {"source", Text, "A folder or a pattern, `postgres://USER@HOST/DATABASE`, or `kafka://HOST:PORT/TOPIC`",
            true},
           {"into", Text, "The table, or for PostgreSQL the namespace; created if absent", true},
           {"once", Boolean, "Stop when it has caught up"},
           {"key", Texts, "Replace rows by these columns, and do not append"},
           {"partition_by", Text, "For a new table, such as `day(ts), region`"},
           {"evolve_schema", Boolean,
            "Add the columns that the table lacks, and widen types; always so for PostgreSQL"},
           {"rejects", Text, "A table for bad records, which otherwise stop the stream"},
           {"commit_every", Duration, "The time between commits; 5s"},
           {"wait", Duration, "How long a source may be away; for ever, or 30s with `once`"},
           {"metrics_file", Text, "A file to keep current, in Prometheus's format"},
           {"afresh", Boolean, "Replace the rows by all that the source has now, and stop"},
           {"skip_missing", Boolean, "Go on without the files or records that the table lacks, and that are gone"},

           {"tables", Texts, "PostgreSQL: the tables to follow, such as `public.orders`"},
           {"release", Boolean, "PostgreSQL: only remove the stream's slot and publication"},

           {"envelope", Text, "Kafka: `debezium` if the records are its change events"},
           {"kafka_config", Text, "Kafka: a file of librdkafka's settings, such as those for SASL and TLS"},

           {"settle", Duration, "A folder: how long a file must have been unchanged; 2s, or 0s in an object store"},
       },
       {{"table", Kind::String},
        {"inserted", Kind::Long},
        {"updated", Kind::Long},
        {"deleted", Kind::Long},
        {"rejected", Kind::Long},
        {"snapshot_id", Kind::Long}},
       kNeedsRows},
  });
}

}  // namespace bergy
