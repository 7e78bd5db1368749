#include "cpu/driver/tables.hpp"

namespace cupola::cpu::api {
namespace {

#define TEXT(name, description) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, description}
constexpr ErrorText error_texts[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    TEXT(INVALID_VALUE, "invalid argument"),
    TEXT(OUT_OF_MEMORY, "out of memory"),
    TEXT(NOT_INITIALIZED, "initialization error"),
    TEXT(DEINITIALIZED, "driver shutting down"),
    TEXT(PROFILER_DISABLED, "profiler disabled"),
    TEXT(PROFILER_NOT_INITIALIZED, "profiler not initialized"),
    TEXT(PROFILER_ALREADY_STARTED, "profiler already started"),
    TEXT(PROFILER_ALREADY_STOPPED, "profiler already stopped"),
    TEXT(STUB_LIBRARY, "stub library"),
    TEXT(CALL_REQUIRES_NEWER_DRIVER, "call requires newer driver"),
    TEXT(DEVICE_UNAVAILABLE, "device unavailable"),
    TEXT(NO_DEVICE, "no CUDA-capable device is detected"),
    TEXT(INVALID_DEVICE, "invalid device ordinal"),
    TEXT(DEVICE_NOT_LICENSED, "device not licensed"),
    TEXT(INVALID_IMAGE, "device kernel image is invalid"),
    TEXT(INVALID_CONTEXT, "invalid device context"),
    TEXT(CONTEXT_ALREADY_CURRENT, "context already current"),
    TEXT(MAP_FAILED, "map failed"),
    TEXT(UNMAP_FAILED, "unmap failed"),
    TEXT(ARRAY_IS_MAPPED, "array is mapped"),
    TEXT(ALREADY_MAPPED, "already mapped"),
    TEXT(NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"),
    TEXT(ALREADY_ACQUIRED, "already acquired"),
    TEXT(NOT_MAPPED, "not mapped"),
    TEXT(NOT_MAPPED_AS_ARRAY, "not mapped as array"),
    TEXT(NOT_MAPPED_AS_POINTER, "not mapped as pointer"),
    TEXT(ECC_UNCORRECTABLE, "ecc uncorrectable"),
    TEXT(UNSUPPORTED_LIMIT, "unsupported limit"),
    TEXT(CONTEXT_ALREADY_IN_USE, "context already in use"),
    TEXT(PEER_ACCESS_UNSUPPORTED, "peer access unsupported"),
    TEXT(INVALID_PTX, "a PTX JIT compilation failed"),
    TEXT(INVALID_GRAPHICS_CONTEXT, "invalid graphics context"),
    TEXT(NVLINK_UNCORRECTABLE, "nvlink uncorrectable"),
    TEXT(JIT_COMPILER_NOT_FOUND, "jit compiler not found"),
    TEXT(UNSUPPORTED_PTX_VERSION, "unsupported ptx version"),
    TEXT(JIT_COMPILATION_DISABLED, "jit compilation disabled"),
    TEXT(UNSUPPORTED_EXEC_AFFINITY, "unsupported exec affinity"),
    TEXT(UNSUPPORTED_DEVSIDE_SYNC, "unsupported devside sync"),
    TEXT(CONTAINED, "contained"),
    TEXT(INVALID_SOURCE, "invalid source"),
    TEXT(FILE_NOT_FOUND, "file not found"),
    TEXT(SHARED_OBJECT_SYMBOL_NOT_FOUND, "shared object symbol not found"),
    TEXT(SHARED_OBJECT_INIT_FAILED, "shared object init failed"),
    TEXT(OPERATING_SYSTEM, "a call to the operating system failed"),
    TEXT(INVALID_HANDLE, "invalid resource handle"),
    TEXT(ILLEGAL_STATE, "illegal state"),
    TEXT(LOSSY_QUERY, "lossy query"),
    TEXT(NOT_FOUND, "named symbol not found"),
    TEXT(NOT_READY, "device not ready"),
    TEXT(ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    TEXT(LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    TEXT(LAUNCH_TIMEOUT, "the launch timed out and was terminated"),
    TEXT(LAUNCH_INCOMPATIBLE_TEXTURING, "launch incompatible texturing"),
    TEXT(PEER_ACCESS_ALREADY_ENABLED, "peer access already enabled"),
    TEXT(PEER_ACCESS_NOT_ENABLED, "peer access not enabled"),
    TEXT(PRIMARY_CONTEXT_ACTIVE, "primary context active"),
    TEXT(CONTEXT_IS_DESTROYED, "context is destroyed"),
    TEXT(ASSERT, "device-side assert triggered"),
    TEXT(TOO_MANY_PEERS, "too many peers"),
    TEXT(HOST_MEMORY_ALREADY_REGISTERED, "host memory already registered"),
    TEXT(HOST_MEMORY_NOT_REGISTERED, "host memory not registered"),
    TEXT(HARDWARE_STACK_ERROR, "hardware stack error"),
    TEXT(ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    TEXT(MISALIGNED_ADDRESS, "misaligned address"),
    TEXT(INVALID_ADDRESS_SPACE, "invalid address space"),
    TEXT(INVALID_PC, "invalid pc"),
    TEXT(LAUNCH_FAILED, "unspecified launch failure"),
    TEXT(COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in cooperative launch"),
    TEXT(TENSOR_MEMORY_LEAK, "tensor memory leak"),
    TEXT(NOT_PERMITTED, "operation not permitted"),
    TEXT(NOT_SUPPORTED, "operation not supported"),
    TEXT(SYSTEM_NOT_READY, "system not ready"),
    TEXT(SYSTEM_DRIVER_MISMATCH, "system driver mismatch"),
    TEXT(COMPAT_NOT_SUPPORTED_ON_DEVICE, "compat not supported on device"),
    TEXT(MPS_CONNECTION_FAILED, "mps connection failed"),
    TEXT(MPS_RPC_FAILURE, "mps rpc failure"),
    TEXT(MPS_SERVER_NOT_READY, "mps server not ready"),
    TEXT(MPS_MAX_CLIENTS_REACHED, "mps max clients reached"),
    TEXT(MPS_MAX_CONNECTIONS_REACHED, "mps max connections reached"),
    TEXT(MPS_CLIENT_TERMINATED, "mps client terminated"),
    TEXT(CDP_NOT_SUPPORTED, "cdp not supported"),
    TEXT(CDP_VERSION_MISMATCH, "cdp version mismatch"),
    TEXT(STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
    TEXT(STREAM_CAPTURE_INVALIDATED, "operation failed due to a previous error during capture"),
    TEXT(STREAM_CAPTURE_MERGE, "the operation would merge two captures"),
    TEXT(STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream"),
    TEXT(STREAM_CAPTURE_UNJOINED, "capturing stream has unjoined work"),
    TEXT(STREAM_CAPTURE_ISOLATION, "a capture cannot depend on work outside it"),
    TEXT(STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capturing stream"),
    TEXT(CAPTURED_EVENT, "the event was last recorded in a capturing stream"),
    TEXT(STREAM_CAPTURE_WRONG_THREAD, "stream capture wrong thread"),
    TEXT(TIMEOUT, "timeout"),
    TEXT(GRAPH_EXEC_UPDATE_FAILURE, "the graph differs too much for an update"),
    TEXT(EXTERNAL_DEVICE, "external device"),
    TEXT(INVALID_CLUSTER_SIZE, "invalid cluster size"),
    TEXT(FUNCTION_NOT_LOADED, "function not loaded"),
    TEXT(INVALID_RESOURCE_TYPE, "invalid resource type"),
    TEXT(INVALID_RESOURCE_CONFIGURATION, "invalid resource configuration"),
    TEXT(KEY_ROTATION, "key rotation"),
    TEXT(UNKNOWN, "unknown error"),
};
#undef TEXT

constexpr struct {
  std::string_view name;
  int version;
} signatures[] = {
#define CUPOLA_ENTRY(name, version, fallback) {#name, version},
#define CUPOLA_SYMBOL(symbol, entry)
#include "driver/generated/entries.inc"
};

}  // namespace

const ErrorText* error_text(CUresult code) {
  for (const ErrorText& text : error_texts) {
    if (text.code == code) return &text;
  }
  return nullptr;
}

int first_release_with(std::string_view function) {
  int first = 0;
  for (const auto& [name, version] : signatures) {
    if (name == function && (first == 0 || version < first)) first = version;
  }
  return first;
}

}  // namespace cupola::cpu::api
