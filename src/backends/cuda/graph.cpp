// A generated kernel is a node of its own, so its arguments can be changed in place. What a library
// or a user's functor launches is captured as a child graph, and captured again when they change.
#include "backends/cuda/graph.hpp"

#include <vector>

namespace strida::detail::cuda {
namespace {

struct GraphApi {
  const SharedLibrary& library = driver().library;
  STRIDA_IMPORT(cuGraphAddChildGraphNode);
  STRIDA_IMPORT(cuGraphAddKernelNode);
  STRIDA_IMPORT(cuGraphCreate);
  STRIDA_IMPORT(cuGraphDestroy);
  STRIDA_IMPORT(cuGraphExecChildGraphNodeSetParams);
  STRIDA_IMPORT(cuGraphExecDestroy);
  STRIDA_IMPORT(cuGraphExecKernelNodeSetParams);
  STRIDA_IMPORT(cuGraphInstantiateWithFlags);
  STRIDA_IMPORT(cuGraphLaunch);
  STRIDA_IMPORT(cuStreamBeginCapture);
  STRIDA_IMPORT(cuStreamEndCapture);
  // As with `get_capture_info`, this is the version that every driver has.
  using SetLast = CUresult(CUstream, CUgraphNode*, size_t, unsigned);
  SetLast* const set_last_captured = library.find<SetLast>("cuStreamUpdateCaptureDependencies");
};

const GraphApi& graph_api() {
  static const GraphApi* const functions = new GraphApi;
  return *functions;
}

using Nodes = std::vector<CUgraphNode>;

struct ConditionalNode {
  CUgraphNode node;
  CUgraph body;
};

#if CUDA_VERSION >= 12040
uint64_t make_condition(CUgraph graph, CUcontext context) {
  static auto* const create = driver().library.find<decltype(cuGraphConditionalHandleCreate)>(
      "cuGraphConditionalHandleCreate");
  CUgraphConditionalHandle handle = 0;
  check("build a loop", create(&handle, graph, context, 0, 0));
  return handle;
}

ConditionalNode add_while_node(CUgraph graph, CUcontext context, uint64_t condition,
                               CUgraphNode after) {
  using AddNode = CUresult(CUgraphNode*, CUgraph, const CUgraphNode*, size_t, CUgraphNodeParams*);
  static auto* const add = driver().library.find<AddNode>("cuGraphAddNode");
  CUgraphNodeParams params = {};
  params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  params.conditional.handle = condition;
  params.conditional.type = CU_GRAPH_COND_TYPE_WHILE;
  params.conditional.size = 1;
  params.conditional.ctx = context;
  CUgraphNode node = nullptr;
  check("build a loop", add(&node, graph, &after, 1, &params));
  return {node, params.conditional.phGraph_out[0]};
}
#else
uint64_t make_condition(CUgraph /*graph*/, CUcontext /*context*/) {
  internal_error("graphs have no loops");
}
ConditionalNode add_while_node(CUgraph /*graph*/, CUcontext /*context*/, uint64_t /*condition*/,
                               CUgraphNode /*after*/) {
  internal_error("graphs have no loops");
}
#endif

CUDA_KERNEL_NODE_PARAMS kernel_node(CUfunction function, int64_t blocks, int threads,
                                    void** values) {
  CUDA_KERNEL_NODE_PARAMS params = {};
  params.func = function;
  params.gridDimX = static_cast<unsigned>(blocks);
  params.blockDimX = threads;
  params.gridDimY = params.gridDimZ = params.blockDimY = params.blockDimZ = 1;
  params.kernelParams = values;
  return params;
}

using OwnedGraph = std::unique_ptr<CUgraph_st, CUresult (*)(CUgraph)>;

/// The queue on which a thunk is run to learn what it launches.
class Recorder final : public KernelQueue {
 public:
  explicit Recorder(QueueCommons& commons) : commons_(commons) {}

  /// Passes on each generated kernel, and gives all else as one graph, which may be null.
  OwnedGraph record(Queue& queue, Thunk& thunk, std::byte* const* buffers,
                    const uint64_t* arguments,
                    std::function<void(const CUDA_KERNEL_NODE_PARAMS&)> on_kernel) {
    on_kernel_ = std::move(on_kernel);
    CUgraph graph = nullptr;
    const auto end = [&] {
      return std::exchange(is_capturing_, false)
                 ? graph_api().cuStreamEndCapture(static_cast<CUstream>(stream_->handle()), &graph)
                 : CUDA_SUCCESS;
    };
    try {
      thunk.run(queue, buffers, arguments);
    } catch (...) {
      if (end() == CUDA_SUCCESS && graph != nullptr) graph_api().cuGraphDestroy(graph);
      throw;
    }
    check("capture a library's launches", end());
    return {graph, graph_api().cuGraphDestroy};
  }

  void start_kernel(CUfunction function, const codegen::Launch& grid, void** values) override {
    if (is_capturing_) return stream_->start_kernel(function, grid, values);
    CUDA_KERNEL_NODE_PARAMS node = kernel_node(function, grid.blocks, grid.threads, values);
    node.sharedMemBytes = grid.shared_bytes;
    on_kernel_(node);
  }
  void* handle() override { return capturing().handle(); }
  void copy(void* to, const void* from, size_t bytes) override {
    capturing().copy(to, from, bytes);
  }
  void run_foreign(void (*work)(const void*, void*), const void* context) override {
    capturing().run_foreign(work, context);
  }

  Ref<const DeviceEvent> record() override { refuse(); }
  void wait_for(const DeviceEvent& /*event*/) override { refuse(); }
  void drain() override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    internal_error("a thunk waits while it is recorded into a graph");
  }

  CudaQueue& capturing() {
    if (!stream_) stream_.emplace(commons_);
    if (!is_capturing_) {
      check("capture a library's launches",
            graph_api().cuStreamBeginCapture(static_cast<CUstream>(stream_->handle()),
                                             CU_STREAM_CAPTURE_MODE_RELAXED));
      is_capturing_ = true;
    }
    return *stream_;
  }

  QueueCommons& commons_;
  std::optional<CudaQueue> stream_;
  bool is_capturing_ = false;
  std::function<void(const CUDA_KERNEL_NODE_PARAMS&)> on_kernel_;
};

class CudaGraph final : public CommandGraph {
 public:
  CudaGraph(QueueCommons& commons, Queue& queue, std::function<CUfunction()> loop_kernel)
      : context_(commons.context),
        loop_kernel_(std::move(loop_kernel)),
        recording_(commons.backend, std::make_unique<Recorder>(commons), false) {
    const UseContext use(context_);
    if (queue.is_capturing()) {
      captured_ = static_cast<CUstream>(queue.native().handle());
      const CaptureInfo info(captured_);
      if (info.status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        fail<DeviceError>("capture", "an earlier error has spoilt this stream's capture");
      scopes_.push_back({info.graph, {info.last, info.last + info.last_count}});
      return;
    }
    CUgraph graph = nullptr;
    check("build a graph", api_.cuGraphCreate(&graph, 0));
    graph_.reset(graph);
    scopes_.push_back({graph});
  }

  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  ~CudaGraph() override {
    try {
      const UseContext use(context_);
      const OutsideCapture outside;
      if (executable_ != nullptr) api_.cuGraphExecDestroy(executable_);
      graph_.reset();
    } catch (const DeviceError&) {
      // The driver has shut down at exit, or this process was forked and the graph is its parent's.
      static_cast<void>(graph_.release());  // NOLINT(bugprone-unused-return-value)
    }
  }

  void add(Thunk& thunk, std::byte* const* buffers, const uint64_t* arguments,
           After after) override {
    const UseContext use(context_);
    const OutsideCapture outside;
    Nodes before = nodes_of(after);
    const OwnedGraph rest = recorder().record(
        recording_, thunk, buffers, arguments, [&](const CUDA_KERNEL_NODE_PARAMS& kernel) {
          before = {nodes_.emplace_back(add_kernel(kernel, before))};
        });
    if (rest) {
      check("build a graph",
            api_.cuGraphAddChildGraphNode(&nodes_.emplace_back(), scopes_.back().graph,
                                          before.data(), before.size(), rest.get()));
    }
    if (nodes_.size() == first_node_of(ends_.size())) internal_error("a thunk launches nothing");
    ends_.push_back(nodes_.size());
  }

  void open_loop(const Condition& condition, After after) override {
    const UseContext use(context_);
    const OutsideCapture outside;
    CUgraph outer = scopes_.back().graph;
    const uint64_t handle = make_condition(outer, context_.get());
    const ConditionalNode loop =
        add_while_node(outer, context_.get(), handle,
                       add_test(handle, condition, condition.count.value_or(0), nodes_of(after)));
    nodes_.push_back(loop.node);
    ends_.push_back(nodes_.size());
    scopes_.push_back({loop.body, {}, handle, condition});
  }

  void close_loop(After last) override {
    const UseContext use(context_);
    const OutsideCapture outside;
    add_test(scopes_.back().handle, scopes_.back().condition, -1, nodes_of(last));
    scopes_.pop_back();
  }

  void finish(After last) override {
    const UseContext use(context_);
    if (captured_ != nullptr) {
      Nodes nodes = nodes_of(last);
      return check("capture", api_.set_last_captured(captured_, nodes.data(), nodes.size(),
                                                     CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    }
    const OutsideCapture outside;
    const CUresult result = api_.cuGraphInstantiateWithFlags(&executable_, graph_.get(), 0);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
      fail<OutOfMemory>("compile", "no room for a graph of ", nodes_.size(), " launches");
    check("build a graph", result);
  }

  bool update(size_t command, Thunk& thunk, std::byte* const* buffers,
              const uint64_t* arguments) override {
    const UseContext use(context_);
    size_t next = first_node_of(command);
    bool is_done = true;
    const OwnedGraph rest = recorder().record(
        recording_, thunk, buffers, arguments, [&](const CUDA_KERNEL_NODE_PARAMS& kernel) {
          is_done &= api_.cuGraphExecKernelNodeSetParams(executable_, nodes_[next++], &kernel) ==
                     CUDA_SUCCESS;
        });
    // A library may choose other kernels for other addresses, and the driver then refuses.
    return is_done && (!rest || api_.cuGraphExecChildGraphNodeSetParams(
                                    executable_, nodes_[next], rest.get()) == CUDA_SUCCESS);
  }

  void launch(Queue& queue) override {
    if (captured_ != nullptr) return;
    const UseContext use(context_);
    check("launch a graph",
          api_.cuGraphLaunch(executable_, static_cast<CUstream>(queue.native().handle())));
  }

 private:
  /// The whole graph, or the body of a loop.
  struct Scope {
    CUgraph graph;
    Nodes start = {};  ///< What its first commands follow.
    uint64_t handle = 0;
    Condition condition = {};
  };

  Recorder& recorder() const { return static_cast<Recorder&>(recording_.native()); }
  size_t first_node_of(size_t command) const { return command == 0 ? 0 : ends_[command - 1]; }

  Nodes nodes_of(After commands) const {
    Nodes nodes;
    for (const size_t command : commands) nodes.push_back(nodes_[ends_[command] - 1]);
    return nodes.empty() ? scopes_.back().start : nodes;
  }

  CUgraphNode add_kernel(const CUDA_KERNEL_NODE_PARAMS& kernel, const Nodes& before) const {
    CUgraphNode node = nullptr;
    check("build a graph", api_.cuGraphAddKernelNode(&node, scopes_.back().graph, before.data(),
                                                     before.size(), &kernel));
    return node;
  }

  CUgraphNode add_test(uint64_t handle, const Condition& condition, int64_t start,
                       const Nodes& before) const {
    std::byte* flag = condition.count ? nullptr : condition.state;
    std::byte* counter = condition.count ? condition.state : nullptr;
    void* values[] = {&handle, static_cast<void*>(&flag), static_cast<void*>(&counter), &start};
    return add_kernel(kernel_node(loop_kernel_(), 1, 1, values), before);
  }

  const GraphApi& api_ = graph_api();
  Context& context_;
  std::function<CUfunction()> loop_kernel_;
  Queue recording_;
  CUstream captured_ = nullptr;  ///< The stream into whose capture it goes. It then owns no graph.
  OwnedGraph graph_{nullptr, api_.cuGraphDestroy};
  CUgraphExec executable_ = nullptr;
  std::vector<Scope> scopes_;
  Nodes nodes_;               ///< Each command's are a chain.
  std::vector<size_t> ends_;  ///< Of each command's nodes.
};

}  // namespace

bool graphs_have_loops() {
  int version = 0;
  check("ask about the driver", driver().cuDriverGetVersion(&version));
  return std::min(version, CUDA_VERSION) >= 12040;
}

std::unique_ptr<CommandGraph> make_graph(QueueCommons& commons, Queue& queue,
                                         std::function<CUfunction()> loop_kernel) {
  return std::make_unique<CudaGraph>(commons, queue, std::move(loop_kernel));
}

}  // namespace strida::detail::cuda
