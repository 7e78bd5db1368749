// Stream capture: work that is submitted to a capturing stream becomes nodes of a graph.
#pragma once

#include "cpu/driver/stream.hpp"

namespace cupola::cpu::api {

struct Graph;

struct Capture {
  std::shared_ptr<Graph> graph;
  bool owns_graph;
  std::uint64_t id;
  CUstreamCaptureMode mode;
  std::uint64_t thread;
  std::vector<std::shared_ptr<Stream>> streams;  ///< The origin first. Empty once the capture has ended.
  bool invalidated = false;
};

void add_captured(Stream& stream, OperationPtr operation);

/// Makes `stream` part of `capture`, with its next node depending on `frontier` too.
void join_capture(Stream& stream, const std::shared_ptr<Capture>& capture, const Frontier& frontier);

/// Ends the capture that began in a stream which is being destroyed.
void abandon_capture(Stream& stream);

// For calls that no graph can hold. Each invalidates the captures that it conflicts with, and then fails.
void refuse_while_capturing(const Stream& stream);
void refuse_while_capturing(const Context& context);

/// The same for allocating and freeing outside streams, which only relaxed captures allow.
void refuse_unsafe_call();

}  // namespace cupola::cpu::api
