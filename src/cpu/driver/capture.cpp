#include "cpu/driver/capture.hpp"

#include <algorithm>
#include <unordered_set>

#include "cpu/driver/graph.hpp"

namespace cupola::cpu::api {
namespace {

auto& captures = *new std::vector<std::shared_ptr<Capture>>;
std::uint64_t last_id = 0;
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// Invalidates the captures that `conflicts` picks, and fails if there were any.
template <class Predicate>
void refuse_if(Predicate conflicts, CUresult code) {
  bool any = false;
  for (const auto& capture : captures) {
    if (conflicts(*capture)) any = capture->invalidated = true;
  }
  require(!any, code);
}

bool blocks_legacy_stream(const Capture& capture, const Context& context) {
  return std::any_of(capture.streams.begin(), capture.streams.end(),
                     [&](const auto& stream) { return &stream->context == &context && stream->is_blocking(); });
}

Capture& active_capture(const Stream& stream) {
  require(stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(!stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return *stream.capture;
}

Frontier frontier_of(const Graph& graph, std::span<const CUgraphNode> nodes, const CUgraphEdgeData* edges) {
  Frontier frontier;
  for (const CUgraphNode node : nodes) frontier.add(graph.node(node).handle(), edges ? *edges++ : CUgraphEdgeData{});
  return frontier;
}

void merge(Frontier& into, const Frontier& from) {
  for (std::size_t i = 0; i < from.nodes.size(); ++i) into.add(from.nodes[i], from.edges[i]);
}

/// Whether the origin stream has waited for all that the others captured.
bool is_joined(const Capture& capture) {
  std::unordered_set<const Object*> reached;
  std::vector<const Node*> pending;
  const auto lookup = [](CUgraphNode node) { return Object::lookup(reinterpret_cast<std::uintptr_t>(node)); };
  const auto reach = [&](const Object* node) {
    if (node != nullptr && reached.insert(node).second) pending.push_back(static_cast<const Node*>(node));
  };
  for (const CUgraphNode node : capture.streams.front()->frontier.nodes) reach(lookup(node));
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Node::Edge& edge : node->dependencies) reach(edge.node);
  }
  for (const auto& stream : capture.streams) {
    for (const CUgraphNode node : stream->frontier.nodes) {
      if (lookup(node) != nullptr && !reached.contains(lookup(node))) return false;
    }
  }
  return true;
}

void begin(Stream& stream, Graph& graph, bool owns_graph, Frontier frontier, CUstreamCaptureMode mode) {
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  if (stream.is_legacy) fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
  require(stream.capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
  stream.capture = captures.emplace_back(
      std::make_shared<Capture>(Capture{share(graph), owns_graph, ++last_id, mode, thread_number(), {share(stream)}}));
  stream.frontier = std::move(frontier);
}

std::shared_ptr<Graph> finish(const std::shared_ptr<Capture> capture) {
  for (const auto& stream : std::exchange(capture->streams, {})) {
    stream->capture = nullptr;
    stream->frontier = {};
  }
  std::erase(captures, capture);
  return std::move(capture->graph);
}

}  // namespace

void add_captured(Stream& stream, OperationPtr operation) {
  Graph& graph = *active_capture(stream).graph;
  const Node& node = graph.add(std::move(operation), stream.frontier.nodes, stream.frontier.edges.data());
  stream.frontier = {};
  stream.frontier.add(node.handle());
}

void join_capture(Stream& stream, const std::shared_ptr<Capture>& capture, const Frontier& frontier) {
  require(!capture->streams.empty(), "the event was recorded in a capture that has ended");
  if (stream.is_legacy || (stream.capture != nullptr && stream.capture != capture)) {
    capture->invalidated = true;
    if (stream.capture != nullptr) stream.capture->invalidated = true;
    fail(stream.is_legacy ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (std::exchange(stream.capture, capture) == nullptr) capture->streams.push_back(share(stream));
  merge(stream.frontier, frontier);
}

void abandon_capture(Stream& stream) {
  if (stream.capture != nullptr && stream.capture->streams.front().get() == &stream) finish(stream.capture);
}

void refuse_while_capturing(const Stream& stream) {
  if (stream.capture != nullptr) {
    active_capture(stream).invalidated = true;
    fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  refuse_if([&](const Capture& capture) { return stream.is_legacy && blocks_legacy_stream(capture, stream.context); },
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

void refuse_while_capturing(const Context& context) {
  refuse_if([&](const Capture& capture) { return &capture.streams.front()->context == &context; },
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void refuse_unsafe_call() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  refuse_if(
      [](const Capture& capture) {
        if (capture.thread == thread_number()) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
        return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
      },
      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUPOLA_API(cuStreamBeginCapture, 10010, CUstream stream, CUstreamCaptureMode mode) {
  begin(*stream_of(stream), *std::make_shared<Graph>(), true, {}, mode);
}

CUPOLA_API(cuStreamBeginCaptureToGraph, 12030, CUstream stream, CUgraph handle, const CUgraphNode* dependencies,
           const CUgraphEdgeData* edges, std::size_t count, CUstreamCaptureMode mode) {
  Graph& graph = graph_of(handle);
  begin(*stream_of(stream), graph, false, frontier_of(graph, items(dependencies, count), edges), mode);
}

CUPOLA_API(cuStreamEndCapture, 10000, CUstream handle, CUgraph* result) {
  const auto stream = stream_of(handle);
  const auto capture = stream->capture;
  give(result, nullptr);
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  if (capture->streams.front() != stream) {
    capture->invalidated = true;
    fail(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  }
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == thread_number(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  const bool joined = is_joined(*capture);
  const auto graph = finish(capture);
  require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  if (result != nullptr) *result = capture->owns_graph ? graph->publish() : graph->handle();
}

CUPOLA_API(cuStreamGetCaptureInfo, 12030, CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
           CUgraph* graph, const CUgraphNode** dependencies, const CUgraphEdgeData** edges, std::size_t* count) {
  const auto stream = stream_of(handle);
  for (const auto& other : captures) {
    require(!stream->is_legacy || !blocks_legacy_stream(*other, stream->context), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  const Capture* capture = stream->capture.get();
  at(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  if (capture == nullptr) return;
  *status = capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (capture->invalidated) return;
  give(id, capture->id);
  give(graph, capture->graph->handle());
  give(dependencies, stream->frontier.nodes.data());
  give(edges, stream->frontier.edges.data());
  give(count, stream->frontier.nodes.size());
}

CUPOLA_API(cuStreamGetCaptureInfo, 11030, CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
           CUgraph* graph, const CUgraphNode** dependencies, std::size_t* count) {
  cuStreamGetCaptureInfo_12030(stream, status, id, graph, dependencies, nullptr, count);
}

CUPOLA_API(cuStreamIsCapturing, 10000, CUstream stream, CUstreamCaptureStatus* status) {
  cuStreamGetCaptureInfo_11030(stream, status, nullptr, nullptr, nullptr, nullptr);
}

CUPOLA_API(cuStreamUpdateCaptureDependencies, 12030, CUstream handle, CUgraphNode* nodes, const CUgraphEdgeData* edges,
           std::size_t count, unsigned flags) {
  const auto stream = stream_of(handle);
  require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  const Frontier given = frontier_of(*active_capture(*stream).graph, items(nodes, count), edges);
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) stream->frontier = {};
  merge(stream->frontier, given);
}

CUPOLA_API(cuStreamUpdateCaptureDependencies, 11030, CUstream stream, CUgraphNode* nodes, std::size_t count,
           unsigned flags) {
  cuStreamUpdateCaptureDependencies_12030(stream, nodes, nullptr, count, flags);
}

CUPOLA_API(cuThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode* mode) {
  require(at(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, thread_mode);
}

}  // namespace cupola::cpu::api
