// Keeps the rows that flow between DuckDB's operators within the memory limit. DuckDB itself passes on 2,048 at a time,
// whatever their size, and does not count their strings.
#include <sys/mman.h>

#include <duckdb/execution/operator/projection/physical_projection.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/main/client_config.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>
#include <duckdb/storage/buffer_manager.hpp>

#include "base/linux.h"
#include "sql/duckdb/cache.h"
#include "sql/duckdb/duck.h"

namespace bergy {
namespace {

using duckdb::DataChunk;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::PhysicalOperator;
using duckdb::PhysicalProjection;
using duckdb::PhysicalType;
using duckdb::unique_ptr;
using Operator = duckdb::PhysicalOperatorType;
using Expressions = duckdb::vector<unique_ptr<duckdb::Expression>>;

constexpr idx_t kChunkRows = STANDARD_VECTOR_SIZE;

// The bytes that a vector sets aside for each row.
idx_t width_of(const LogicalType& type) {
  idx_t width = duckdb::GetTypeIdSize(type.InternalType());
  if (type.InternalType() == PhysicalType::LIST) width += width_of(duckdb::ListType::GetChildType(type));
  if (type.InternalType() == PhysicalType::ARRAY)
    width += duckdb::ArrayType::GetSize(type) * width_of(duckdb::ArrayType::GetChildType(type));
  if (type.InternalType() != PhysicalType::STRUCT) return width;
  for (const auto& [name, child] : duckdb::StructType::GetChildTypes(type)) width += width_of(child);
  return width;
}

idx_t width_of(const duckdb::vector<LogicalType>& types) {
  idx_t width = 0;
  for (const LogicalType& type : types) width += width_of(type);
  return width;
}

// The same for the values that an expression computes on its way.
idx_t inner_width_of(const duckdb::Expression& expr) {
  idx_t width = 0;
  duckdb::ExpressionIterator::EnumerateChildren(expr, [&](const duckdb::Expression& child) {
    if (child.GetExpressionClass() != duckdb::ExpressionClass::BOUND_REF)
      width += width_of(child.return_type) + inner_width_of(child);
  });
  return width;
}

bool is_unbounded(const LogicalType& type) {
  if (type.InternalType() != PhysicalType::STRUCT) return !duckdb::TypeIsConstantSize(type.InternalType());
  return std::ranges::any_of(duckdb::StructType::GetChildTypes(type),
                             [](const auto& child) { return is_unbounded(child.second); });
}

bool computes_unbounded(const duckdb::Expression& expr) {
  bool found = expr.GetExpressionClass() != duckdb::ExpressionClass::BOUND_REF && is_unbounded(expr.return_type);
  duckdb::ExpressionIterator::EnumerateChildren(
      expr, [&](const duckdb::Expression& child) { found = found || computes_unbounded(child); });
  return found;
}

template <class T, class Size>
idx_t sum_of(duckdb::Vector& vector, idx_t count, Size size_of) {
  duckdb::UnifiedVectorFormat format;
  vector.ToUnifiedFormat(count, format);
  const T* values = duckdb::UnifiedVectorFormat::GetData<T>(format);
  idx_t sum = 0;
  for (idx_t row = 0; row < count; ++row) {
    if (const idx_t at = format.sel->get_index(row); format.validity.RowIsValid(at)) sum += size_of(values[at]);
  }
  return sum;
}

idx_t bytes_of(duckdb::Vector& vector, idx_t count) {
  idx_t bytes = count * duckdb::GetTypeIdSize(vector.GetType().InternalType());
  switch (vector.GetType().InternalType()) {
    case PhysicalType::VARCHAR:
      return bytes + sum_of<duckdb::string_t>(vector, count, [](const auto& text) { return text.GetSize(); });
    case PhysicalType::LIST: {
      const idx_t all = duckdb::ListVector::GetListSize(vector);
      const idx_t used = sum_of<duckdb::list_entry_t>(vector, count, [](const auto& list) { return list.length; });
      return all == 0 ? bytes : bytes + used * (bytes_of(duckdb::ListVector::GetEntry(vector), all) / all);
    }
    case PhysicalType::STRUCT:
      for (const auto& child : duckdb::StructVector::GetEntries(vector)) bytes += bytes_of(*child, count);
      return bytes;
    default: return count * width_of(vector.GetType());
  }
}

// Chunks of thousands of columns are filled only at their start. Each vector then gets pages of its own, so that the
// rest of it never becomes real memory.
struct SparseVectors final : duckdb::PrivateAllocatorData {
  static bool is_vector(idx_t size) {
    return size == 4 * kChunkRows || size == 8 * kChunkRows || size == 16 * kChunkRows;
  }

  static duckdb::data_ptr_t allocate(PrivateAllocatorData* data, idx_t size) {
    auto& self = data->Cast<SparseVectors>();
    self.count(size, 1);
    if (!self.enabled || !is_vector(size)) return duckdb::Allocator::DefaultAllocate(data, size);
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    avoid_huge_pages(pages, size);
    const std::lock_guard lock(self.mutex);
    self.mapped.insert(pages);
    self.was_used = true;
    return static_cast<duckdb::data_ptr_t>(pages);
  }

  static void release(PrivateAllocatorData* data, duckdb::data_ptr_t pointer, idx_t size) {
    auto& self = data->Cast<SparseVectors>();
    self.count(size, -1);
    if (self.was_used && is_vector(size)) {
      const std::lock_guard lock(self.mutex);
      if (self.mapped.erase(pointer) > 0) return static_cast<void>(munmap(pointer, size));
    }
    duckdb::Allocator::DefaultFree(data, pointer, size);
  }

  static duckdb::data_ptr_t resize(PrivateAllocatorData* data, duckdb::data_ptr_t old, idx_t old_size, idx_t size) {
    if (!is_vector(old_size)) {
      data->Cast<SparseVectors>().count(old_size, -1);
      data->Cast<SparseVectors>().count(size, 1);
      return duckdb::Allocator::DefaultReallocate(data, old, old_size, size);
    }
    const duckdb::data_ptr_t pointer = allocate(data, size);
    std::copy_n(old, std::min(old_size, size), pointer);
    release(data, old, old_size);
    return pointer;
  }

  // Hash tables and sorts take their memory in blocks. The vectors that come and go are not worth counting.
  void count(idx_t size, int sign) const {
    if (cache && size > 16 * kChunkRows) cache->count_engine(sign * static_cast<int64_t>(size));
  }

  std::shared_ptr<ColumnCache> cache;
  std::atomic<bool> enabled = false, was_used = false;
  std::mutex mutex;
  std::unordered_set<void*> mapped;
};

struct Pace {
  idx_t chunk_bytes;
  idx_t threads;
};

// A projection that takes as many rows at a time as give a chunk of the right size.
class PacedProjection final : public PhysicalProjection {
 public:
  PacedProjection(duckdb::PhysicalPlan& plan, const PhysicalOperator& like, Expressions expressions,
                  PhysicalOperator& input, Pace pace)
      : PhysicalProjection(plan, like.types, std::move(expressions), like.estimated_cardinality),
        pace_(pace),
        most_rows_(std::max<idx_t>(1, pace.chunk_bytes / (width_of(types) + 1))),
        grows_(std::ranges::any_of(select_list, [](const auto& expr) { return computes_unbounded(*expr); })) {
    children.push_back(input);
  }

  unique_ptr<duckdb::GlobalOperatorState> GetGlobalOperatorState(duckdb::ClientContext& /*context*/) const override {
    return duckdb::make_uniq<Shared>(pace_.threads);
  }

  unique_ptr<duckdb::OperatorState> GetOperatorState(duckdb::ExecutionContext& context) const override {
    auto cursor = duckdb::make_uniq<Cursor>();
    cursor->projection = PhysicalProjection::GetOperatorState(context);
    return cursor;
  }

  duckdb::OperatorResultType Execute(duckdb::ExecutionContext& context, DataChunk& input, DataChunk& output,
                                     duckdb::GlobalOperatorState& shared, duckdb::OperatorState& state) const override {
    auto& cursor = state.Cast<Cursor>();
    if (cursor.done == 0) cursor.fitting = rows_that_fit(input);
    const idx_t count = std::min({input.size() - cursor.done, cursor.fitting, grows_ ? cursor.step : most_rows_});
    DataChunk part;
    if (count < input.size()) {
      part.InitializeEmpty(input.GetTypes());
      part.Slice(input, duckdb::SelectionVector(cursor.done, count), count);
    }
    PhysicalProjection::Execute(context, count < input.size() ? part : input, output, shared, *cursor.projection);
    if (grows_) cursor.step = std::min({rows_that_fit(output), 4 * cursor.step, kChunkRows});
    cursor.done = cursor.done + count < input.size() ? cursor.done + count : 0;
    return cursor.done == 0 ? duckdb::OperatorResultType::NEED_MORE_INPUT
                            : duckdb::OperatorResultType::HAVE_MORE_OUTPUT;
  }

 private:
  struct Shared final : duckdb::GlobalOperatorState {
    explicit Shared(idx_t threads) : threads(threads) {}
    idx_t MaxThreads(idx_t offered) override { return std::min(offered, threads); }
    idx_t threads;
  };
  struct Cursor final : duckdb::OperatorState {
    unique_ptr<duckdb::OperatorState> projection;
    idx_t done = 0;     // rows of the input
    idx_t fitting = 0;  // by the size of the input
    idx_t step = 4;     // by the size of the results so far
  };

  idx_t rows_that_fit(DataChunk& rows) const {
    return std::max<idx_t>(1, pace_.chunk_bytes * rows.size() / (bergy::bytes_of(rows) + 1));
  }

  Pace pace_;
  idx_t most_rows_;
  bool grows_;
};

void for_each_operator(const PhysicalOperator& node, const std::function<void(PhysicalOperator&)>& visit) {
  for (const PhysicalOperator& child : node.GetChildren()) for_each_operator(child, visit);
  visit(const_cast<PhysicalOperator&>(node));  // only the constant list has all the children
}

// What one thread sets aside for its chunks.
struct Reserved {
  idx_t counted = 0;  // by DuckDB, against its limit
  idx_t all = 0;
};

Reserved reserved_by(const PhysicalOperator& root) {
  idx_t counted = 0, inner = 0;
  for_each_operator(root, [&](PhysicalOperator& node) {
    counted += width_of(node.types) * (node.IsSink() ? 2 : 1);  // joins, sorts and the like keep a second one
    if (node.type != Operator::PROJECTION) return;
    for (const auto& expr : node.Cast<PhysicalProjection>().select_list) inner += inner_width_of(*expr);
  });
  return {counted * kChunkRows, (counted + inner) * kChunkRows};
}

// Stands above the whole plan, to change the operators that DuckDB makes of it.
class Pacer final : public duckdb::LogicalExtensionOperator {
 public:
  Pacer(unique_ptr<LogicalOperator> plan, const Runtime& runtime)
      : limit_(runtime.memory_limit), threads_(runtime.threads) {
    children.push_back(std::move(plan));
  }

  duckdb::vector<duckdb::ColumnBinding> GetColumnBindings() override { return children[0]->GetColumnBindings(); }

  PhysicalOperator& CreatePlan(duckdb::ClientContext& context, duckdb::PhysicalPlanGenerator& planner) override {
    constexpr idx_t kReaderBytes = 8 << 20, kBufferBytes = 256 << 10, kLargeRowBytes = 512 << 10;
    PhysicalOperator& root = planner.CreatePlan(*children[0]);
    const Reserved reserved = reserved_by(root);
    pace_.threads = std::clamp<idx_t>(limit_ / 4 / (reserved.all + kReaderBytes), 1, threads_);
    pace_.chunk_bytes = std::clamp<idx_t>(limit_ / 128 / pace_.threads, 1 << 20, 16 << 20);
    const bool is_sparse = reserved.all > limit_ / 4;
    duckdb::Allocator::Get(context).GetPrivateData()->Cast<SparseVectors>().enabled = is_sparse;
    // DuckDB counts sparse vectors in full.
    duckdb::BufferManager::GetBufferManager(context).SetMemoryLimit(
        duckdb::DBConfig::GetConfig(context).options.maximum_memory + (is_sparse ? reserved.counted : 0));
    // The buffer of results counts 16 bytes for a string of any length, so its rows are taken to be large.
    const bool is_known = std::ranges::none_of(root.types, is_unbounded);
    duckdb::ClientConfig::GetConfig(context).streaming_buffer_size =
        is_known ? kBufferBytes : std::min(kBufferBytes, limit_ / 8 / kLargeRowBytes * width_of(root.types));

    for_each_operator(root, [&](PhysicalOperator& node) {
      // Filters and joins would gather small chunks into full ones again.
      if (auto* gathering = dynamic_cast<duckdb::CachingPhysicalOperator*>(&node); gathering && can_be_large(node))
        gathering->caching_supported = false;
      for (auto& child : node.children)
        child = paced(planner, child, child.get().type == Operator::TABLE_SCAN && pace_.threads < threads_);
    });
    return paced(planner, root, can_be_large(root));
  }

 protected:
  void ResolveTypes() override { types = children[0]->types; }

 private:
  bool can_be_large(const PhysicalOperator& node) const {
    return width_of(node.types) * kChunkRows > pace_.chunk_bytes || std::ranges::any_of(node.types, is_unbounded);
  }

  // A projection is replaced if its rows can be large. Any other operator gets one above it, if that is `wanted`.
  PhysicalOperator& paced(duckdb::PhysicalPlanGenerator& planner, PhysicalOperator& node, bool wanted) const {
    Expressions expressions;
    if (node.type == Operator::PROJECTION) {
      Expressions& own = node.Cast<PhysicalProjection>().select_list;
      const bool grows = std::ranges::any_of(own, [](const auto& expr) { return computes_unbounded(*expr); });
      if (!wanted && !grows && width_of(node.types) * kChunkRows <= pace_.chunk_bytes) return node;
      return planner.Make<PacedProjection>(node, std::move(own), node.children[0].get(), pace_);
    }
    if (!wanted) return node;
    for (const LogicalType& type : node.types)
      expressions.push_back(duckdb::make_uniq<duckdb::BoundReferenceExpression>(type, expressions.size()));
    return planner.Make<PacedProjection>(node, std::move(expressions), node, pace_);
  }

  idx_t limit_, threads_;
  Pace pace_{};
};

}  // namespace

void use_pacing_allocator(duckdb::DBConfig& config) {
  config.allocator = duckdb::make_uniq<duckdb::Allocator>(SparseVectors::allocate, SparseVectors::release,
                                                          SparseVectors::resize, duckdb::make_uniq<SparseVectors>());
}

void share_memory(duckdb::DBConfig& config, std::shared_ptr<ColumnCache> cache) {
  config.allocator->GetPrivateData()->Cast<SparseVectors>().cache = std::move(cache);
}

void register_pacing(duckdb::ExtensionLoader& loader, const Runtime& runtime) {
  using Info = Holder<duckdb::OptimizerExtensionInfo, const Runtime&>;
  duckdb::OptimizerExtension extension;
  extension.optimizer_info = duckdb::make_shared_ptr<Info>(runtime);
  extension.optimize_function = [](duckdb::OptimizerExtensionInput& input, unique_ptr<duckdb::LogicalOperator>& plan) {
    using Node = duckdb::LogicalOperatorType;
    // These hold a plan that is not theirs to run.
    if (plan->type == Node::LOGICAL_EXPLAIN || plan->type == Node::LOGICAL_PREPARE ||
        plan->type == Node::LOGICAL_EXECUTE)
      return;
    plan = duckdb::make_uniq<Pacer>(std::move(plan), static_cast<const Info&>(*input.info).value);
  };
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()), extension);
}

idx_t bytes_of(DataChunk& rows) {
  idx_t bytes = 0;
  for (duckdb::Vector& column : rows.data) bytes += bytes_of(column, rows.size());
  return bytes;
}

}  // namespace bergy
