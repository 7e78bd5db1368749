// The kernel dialect: what a thread kernel does, before arrays become addresses.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::cupola::compiler::kernel";
  let summary = "Arrays, threads and Python's integers";
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect"];
  let hasConstantMaterializer = 1;
  let useDefaultTypePrinterParser = 1;
}

class Kernel_Enum<string name, string summary, list<string> keywords>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(keywords), I32EnumAttrCase<keywords[i], i>)> {
  let cppNamespace = Kernel_Dialect.cppNamespace;
}

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_Pointer : Type<CPred<"::llvm::isa<::mlir::LLVM::LLVMPointerType>($_self)">, "pointer">,
                     BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext())">;

//===--- Arrays ---===//

def Kernel_Layout : Kernel_Enum<"Layout", "the order of an array's items", ["C", "F", "strided"]>;

def Kernel_Array : TypeDef<Kernel_Dialect, "Array"> {
  let mnemonic = "array";
  let summary = "array";
  let description = [{
    As in `!kernel.array<f32, 2, C>`. The item is a number, or `!llvm.array<N x i8>` for anything with several parts.
  }];
  let parameters = (ins "::mlir::Type":$item, "unsigned":$rank, EnumParameter<Kernel_Layout>:$layout);
  let assemblyFormat = "`<` $item `,` $rank `,` $layout `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// In bytes.
    std::uint64_t getItemSize() const;
  }];
}

def Kernel_ViewOp : Kernel_Op<"view", [Pure, AttrSizedOperandSegments]> {
  let summary = "sees memory as an array";
  let description = [{
    Every array comes from this operation, and none is passed to a block or a function. The data is a parameter, the
    address of an item of another array, or other memory. Strides are in bytes. An extent of -1 is unknown.
  }];
  let arguments = (ins Kernel_Pointer:$data, Variadic<I64>:$shape, Variadic<I64>:$strides);
  let results = (outs Kernel_Array:$result);
  let assemblyFormat = "$data `[` $shape `]` (`strides` `[` $strides^ `]`)? attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Kernel_ItemOp : OpInterface<"ItemOp"> {
  let cppNamespace = Kernel_Dialect.cppNamespace;
  let description = [{
    Names the byte `offset` within one item of an array, by an index for each axis. The indices are within bounds.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::Value", "getArray">,
    InterfaceMethod<"", "::mlir::OperandRange", "getIndices">,
    InterfaceMethod<"", "std::uint64_t", "getOffset">,
  ];
  let verify = [{ return verify_item($_op); }];
}

// `separate-arrays` adds the attributes `alias_scopes` and `noalias_scopes`, as LLVM's accesses have them.
class Kernel_Item<string mnemonic, list<Trait> traits, dag own>
    : Kernel_Op<mnemonic, !listconcat([Kernel_ItemOp], traits)> {
  let arguments = !con((ins Kernel_Array:$array, Variadic<I64>:$indices), own,
                       (ins DefaultValuedOptionalAttr<I64Attr, "0">:$offset));
  string item = "$array `[` $indices `]`";
  string arrayType = " attr-dict `:` qualified(type($array))";
}

def Kernel_AddressOp : Kernel_Item<"address", [Pure], (ins)> {
  let summary = "where an item lies: the start of a smaller view, or a record";
  let results = (outs Kernel_Pointer:$result);
  let assemblyFormat = item # arrayType;
}

def Kernel_LoadOp : Kernel_Item<"load", [MemoryEffects<[MemRead]>], (ins UnitAttr:$unaligned)> {
  let summary = "reads an item, or a part of one";
  let results = (outs AnyType:$result);
  let assemblyFormat = item # arrayType # "`->` type($result)";
}

def Kernel_StoreOp : Kernel_Item<"store", [MemoryEffects<[MemWrite]>], (ins AnyType:$value, UnitAttr:$unaligned)> {
  let summary = "writes an item, or a part of one";
  let assemblyFormat = item # "`=` $value" # arrayType # "`,` type($value)";
}

def Kernel_ObserveOp : Kernel_Item<"observe", [], (ins)> {
  let summary = "reads an item that other threads are changing, anew each time";
  let results = (outs AnyType:$result);
  let assemblyFormat = item # arrayType # "`->` type($result)";
}

def Kernel_Update : Kernel_Enum<"Update", "an atomic operation",
    ["add", "bit_and", "bit_or", "bit_xor", "exchange", "min", "max", "umin", "umax", "increment", "decrement"]>;

def Kernel_AtomicOp : Kernel_Item<"atomic", [AllTypesMatch<["value", "result"]>],
                                  (ins Kernel_Update:$kind, AnyType:$value)> {
  let summary = "updates an item in one step, and gives the old value";
  let description = [{ It is relaxed and device-wide. Only `add` takes floats. }];
  let results = (outs AnyType:$result);
  let assemblyFormat = "$kind " # item # "`,` $value" # arrayType # "`,` type($value)";
}

def Kernel_CompareAndSwapOp : Kernel_Item<"compare_and_swap", [AllTypesMatch<["expected", "value", "result"]>],
                                          (ins AnySignlessInteger:$expected, AnySignlessInteger:$value)> {
  let summary = "replaces an item if it has the expected bits, and gives the old ones";
  let results = (outs AnySignlessInteger:$result);
  let assemblyFormat = item # "`,` $expected `,` $value" # arrayType # "`,` type($value)";
}

def Kernel_AllocateOp : Kernel_Op<"allocate", [MemoryEffects<[MemAlloc]>]> {
  let summary = "memory of the thread's own, which no live array shares";
  let description = [{
    The backend finds out how long it is needed, and so where it can lie. With `heap`, it is null if the heap is full.
    A function that may return such memory has the attribute `kernel.lends_memory`, and has to be inlined.
  }];
  let arguments = (ins I64:$size, I64Attr:$alignment, UnitAttr:$heap);
  let results = (outs Kernel_Pointer:$result);
  let assemblyFormat = "$size `align` $alignment (`heap` $heap^)? attr-dict";
}

def Kernel_NeedsCopyOp : Kernel_Op<"needs_copy", [Pure]> {
  let summary = "whether to copy the source's items before the target is written";
  let description = [{ The answer is `overlap`, unless the backend can tell without it. }];
  let arguments = (ins Kernel_Pointer:$source, Kernel_Pointer:$target, I64:$items, I1:$overlap);
  let results = (outs I1:$result);
  let assemblyFormat = "operands attr-dict";
}

//===--- Threads ---===//

def Kernel_Axis : Kernel_Enum<"Axis", "an axis of the grid", ["x", "y", "z"]>;
def Kernel_Position : Kernel_Enum<"Position", "an index or a size of the launch",
                                  ["thread", "block", "block_size", "grid_size"]>;

def Kernel_IndexOp : Kernel_Op<"index", [Pure]> {
  let summary = "threadIdx, blockIdx, blockDim or gridDim";
  let arguments = (ins Kernel_Position:$position, Kernel_Axis:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$position $axis attr-dict";
}

def Kernel_BarrierOp : Kernel_Op<"barrier"> {
  let summary = "waits for the block";
  let assemblyFormat = "attr-dict";
}

def Kernel_Tally : Kernel_Enum<"Tally", "how truth values are combined", ["count", "all", "any"]>;

def Kernel_TallyOp : Kernel_Op<"tally"> {
  let summary = "waits for the block, and combines a truth value from each thread";
  let arguments = (ins Kernel_Tally:$kind, I1:$vote);
  let results = (outs I32:$result);
  let assemblyFormat = "$kind $vote attr-dict";
}

def Kernel_TeamOp : Kernel_Op<"team"> {
  let summary = "who is to fill an array: each thread all of it (0), each of the block's a share (1), or nobody (2)";
  let description = [{
    Unless the answer is 0, the block has met here, and has to meet again when the array is full. With `factors`, the
    array is new and is to hold their product. `format` is theirs, if `tile.product` has one for them.
  }];
  let arguments = (ins Kernel_Array:$array, Variadic<Kernel_Array>:$factors, OptionalAttr<StrAttr>:$format);
  let results = (outs I32:$result);
  let assemblyFormat = "$array `:` qualified(type($array)) (`=` $factors^ `:` type($factors))? attr-dict";
}

def Kernel_WarpBarrierOp : Kernel_Op<"warp_barrier"> {
  let summary = "waits for some lanes of the warp";
  let arguments = (ins I32:$mask);
  let assemblyFormat = "$mask attr-dict";
}

def Kernel_Source : Kernel_Enum<"Source", "how a lane is chosen", ["index", "up", "down", "butterfly"]>;

def Kernel_ShuffleOp : Kernel_Op<"shuffle"> {
  let summary = "gives another lane's value";
  let arguments = (ins Kernel_Source:$source, I32:$mask, I32:$value, I32:$lane);
  let results = (outs I32:$result);
  let assemblyFormat = "$source operands attr-dict";
}

def Kernel_Audience : Kernel_Enum<"Audience", "who sees an order", ["block", "device", "system"]>;

def Kernel_FenceOp : Kernel_Op<"fence"> {
  let summary = "orders the thread's accesses";
  let arguments = (ins Kernel_Audience:$audience);
  let assemblyFormat = "$audience attr-dict";
}

def Kernel_RaiseOp : Kernel_Op<"raise"> {
  let summary = "fills the ErrorRecord, unless another thread was first, and ends the thread";
  let description = [{
    With a `position`, which is threadIdx and then blockIdx, it ends just that logical thread.
  }];
  let arguments = (ins I32Attr:$site, Kernel_Pointer:$record, I64:$first, I64:$second, Variadic<I32>:$position);
  let assemblyFormat = "$site `(` $first `,` $second `)` `to` $record (`at` $position^)? attr-dict";
}

//===--- Logical threads ---===//

def Kernel_ThreadsOp : Kernel_Op<"threads", [AttrSizedOperandSegments]> {
  let summary = "runs its body once for each logical thread, in any order";
  let description = [{
    The body takes the thread's place in the grid along x, y and z, each below its limit. With `firsts`, it stands only
    for the logical threads that the mapping gives to this thread of the hardware.

    `interior` says that all of those are below the limits. `repeats` weakens that: a whole group may lie beyond them,
    and can then run as a copy of another one, with its visible accesses left out. `absorbed` has a bit for each axis
    whose threads are not those of the launch, such as the rounds of a loop.
  }];
  let arguments = (ins Variadic<I64>:$limits, Variadic<I64>:$firsts, UnitAttr:$interior, UnitAttr:$repeats,
                       DefaultValuedOptionalAttr<I32Attr, "0">:$absorbed);
  let regions = (region AnyRegion:$body);
  let assemblyFormat = "(`from` `[` $firsts^ `]`)? `below` `[` $limits `]` attr-dict-with-keyword $body";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::BlockArgument getId(unsigned axis) { return getBody().getArgument(axis); }
    /// The axis, if `value` is one of the body's arguments.
    std::optional<unsigned> getAxisOf(::mlir::Value value);
    /// Whether `value` is defined outside the body, and so is the same for all its threads.
    bool isUniform(::mlir::Value value) { return !getBody().isAncestor(value.getParentRegion()); }
  }];
}

def Kernel_DoneOp : Kernel_Op<"done", [Terminator, ReturnLike, Pure]> {
  let summary = "ends a logical thread";
  let assemblyFormat = "attr-dict";
}

def Kernel_OrdinalOp : Kernel_Op<"ordinal", [Pure]> {
  let summary = "which of a hardware thread's logical threads this is, along one axis";
  let arguments = (ins Kernel_Axis:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$axis attr-dict";
}

//===--- Python's integers ---===//

def Kernel_WrapOp : Kernel_Op<"wrap", [Pure]> {
  let summary = "the index, plus the extent if it is negative";
  let description = [{ Unless it is `checked` afterwards, the result is within bounds. }];
  let arguments = (ins I64:$index, I64:$extent, UnitAttr:$checked);
  let results = (outs I64:$result);
  let assemblyFormat = "(`checked` $checked^)? $index `,` $extent attr-dict";
  let hasFolder = 1;
}

class Kernel_Floor<string mnemonic> : Kernel_Op<mnemonic, [Pure]> {
  let description = [{ It is 0 for a divisor of 0. The least integer divided by -1 wraps. }];
  let arguments = (ins I64:$dividend, I64:$divisor);
  let hasFolder = 1;
  let results = (outs I64:$result);
  let assemblyFormat = "operands attr-dict";
}

def Kernel_FloorDivOp : Kernel_Floor<"floor_div"> { let summary = "Python's //"; }
def Kernel_FloorModOp : Kernel_Floor<"floor_mod"> { let summary = "Python's %"; }

// The frontend says with these two that a loop counts, and `structure-control-flow` makes an `scf.for` of it.
class Kernel_Range<string mnemonic, Type result> : Kernel_Op<mnemonic, [Pure]> {
  let arguments = (ins I64:$current, I64:$stop, I64:$step);
  let results = (outs result:$result);
  let assemblyFormat = "$current `to` $stop `step` $step attr-dict";
}

def Kernel_RangeContinuesOp : Kernel_Range<"range_continues", I1> {
  let summary = "whether range(current, stop, step) has an item";
}

def Kernel_RangeNextOp : Kernel_Range<"range_next", I64> {
  let summary = "where a range that has an item goes on: at `stop` if the step passes the end of int64";
}
