// The tile dialect: what a whole block does to tiles, before each thread is given its part.
//
// A tile is a `vector<N x T>` of its elements in C order, and N is a power of two. An axis is thus a run of bits of an
// element's number, so reshaping is nothing, and every other change of shape moves, adds or removes bits. The `arith`
// and `math` operations work on tiles as they are. Scalars are the same in all threads. `assign-layouts` turns each
// vector into a `tensor` whose encoding is a `Layout`.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::cupola::compiler::tile";
  let summary = "Tiles, their products, and the shared memory that feeds those";
  let dependentDialects = ["::cupola::compiler::kernel::KernelDialect"];
  let useDefaultTypePrinterParser = 1;
}

class Tile_Enum<string name, string summary, list<string> keywords>
    : I32EnumAttr<name, summary, !foreach(i, !range(keywords), I32EnumAttrCase<keywords[i], i>)> {
  let cppNamespace = Tile_Dialect.cppNamespace;
}

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Tile : Type<CPred<"::cupola::compiler::tile::is_tile($_self)">, "tile">;
def Tile_Array : Type<CPred<"::llvm::isa<::cupola::compiler::kernel::ArrayType>($_self)">, "array">;

def Tile_Buffer : TypeDef<Tile_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "buffer";
  let description = [{
    A tile in shared memory. Bit i of an element's number is bit `places[i]` of its position there, or makes no
    difference if that is -1. The 16-byte pieces of each row of `swizzle` bytes are permuted as tensor maps do it.
  }];
  let parameters = (ins "::mlir::Type":$element, ArrayRefParameter<"int">:$places, "unsigned":$swizzle);
  let assemblyFormat = "`<` $element `,` `[` $places `]` `,` $swizzle `>`";
}

def Tile_Operand : AnyTypeOf<[Tile_Tile, Tile_Buffer]>;

//===--- Values ---===//

def Tile_SplatOp : Tile_Op<"splat", [Pure]> {
  let summary = "a tile whose elements all equal a scalar";
  let arguments = (ins AnyType:$value);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` type($result)";
}

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "each element's number, as an i32";
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Tile_ArrangeOp : Tile_Op<"arrange", [Pure]> {
  let summary = "permutes axes and broadcasts";
  let description = [{
    From the lowest up, each bit of the result's numbers is the source's bit `bits[i]`, or new if that is -1. Each of
    the source's bits is named once. So the transpose of a 4 by 8 tile is `[3, 4, 0, 1, 2]`.
  }];
  let arguments = (ins Tile_Operand:$source, DenseI32ArrayAttr:$bits);
  let results = (outs Tile_Operand:$result);
  let assemblyFormat = "$source $bits attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def Tile_ExtractOp : Tile_Op<"extract", [Pure]> {
  let summary = "the elements whose numbers agree with `at` in the mask `bits`";
  let description = [{ The result may be a scalar if the mask has all bits. Other bits of `at` are ignored. }];
  let arguments = (ins Tile_Tile:$source, I32:$at, I32Attr:$bits);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$source `[` $at `]` `bits` $bits attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

class Tile_Calling<string mnemonic, dag own> : Tile_Op<mnemonic, [Pure]> {
  let arguments = !con((ins FlatSymbolRefAttr:$function, Variadic<Tile_Tile>:$inputs), own);
  let results = (outs Variadic<Tile_Tile>:$results);
  string call = "$function `(` $inputs `)`";
  string types = " attr-dict `:` functional-type($inputs, $results)";
  let hasVerifier = 1;
}

def Tile_ApplyOp : Tile_Calling<"apply", (ins)> {
  let summary = "calls a pure `llvm.func` of scalars for each element. Several results come as a struct.";
  let assemblyFormat = call # types;
}

def Tile_ReduceOp : Tile_Calling<"reduce", (ins I32Attr:$bits, UnitAttr:$symmetric)> {
  let summary = "combines the elements whose numbers differ only in the mask `bits`, in any order";
  let description = [{
    The function takes one element of each input and then another of each. `symmetric` says that swapping the two never
    changes a bit of its result.
  }];
  let assemblyFormat = call # "`bits` $bits" # types;
}

def Tile_ScanOp : Tile_Calling<"scan", (ins I32Attr:$bits, UnitAttr:$reverse)> {
  let summary = "as `reduce`, but in order and with every inclusive prefix. The earlier elements are passed first.";
  let assemblyFormat = call # "`bits` $bits" # types;
}

def Tile_Format : Tile_Enum<"Format", "what a factor's bits mean",
                            ["f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2", "s8", "u8"]>;

def Tile_ProductOp : Tile_Op<"product", [AllTypesMatch<["sum", "result"]>]> {
  let summary = "adds to `sum` the products of a batch of m by k matrices with as many k by n ones";
  let description = [{
    `shape` is the batch, m, n and k. The 8-bit formats are i8, and tf32 is an f32 whose low 13 bits are ignored. The
    sum is i32 for integers, f64 for f64 and else f32. With `fast`, 8-bit floats may be summed with fewer bits.

    `plan-products` adds the attribute `unit`. With `overlapped`, the product runs on until `await_products`.
  }];
  let arguments = (ins Tile_Operand:$left, Tile_Format:$left_format, Tile_Operand:$right, Tile_Format:$right_format,
                       Tile_Tile:$sum, DenseI64ArrayAttr:$shape, UnitAttr:$fast, UnitAttr:$overlapped);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $left_format $left `,` $right_format $right `,` $sum `shape` $shape attr-dict
    `:` qualified(type($left)) `,` qualified(type($right)) `,` type($sum)
  }];
  let hasVerifier = 1;
}

//===--- Arrays ---===//

// A window has a corner, in elements, and a length along each axis of a `kernel.view`. Its tile is in the C order of
// those axes. What lies beyond the array's end is left alone, and so is all of a window with a negative corner, unless
// the access is `unchecked`.
class Tile_Window<string mnemonic, list<Trait> traits, dag own> : Tile_Op<mnemonic, traits> {
  let arguments = !con((ins Tile_Array:$array, Variadic<I64>:$corner, DenseI64ArrayAttr:$shape), own,
                       (ins UnitAttr:$unchecked));
  string window = "$array `[` $corner `]` `shape` $shape ";
  string types = " attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Window<"load", [MemoryEffects<[MemRead]>],
                              (ins DefaultValuedOptionalAttr<I64Attr, "0">:$padding, UnitAttr:$no_tma)> {
  let summary = "reads a window. Elements outside the array have the bits `padding`.";
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = window # types # "`->` type($result)";
}

def Tile_StoreOp : Tile_Window<"store", [MemoryEffects<[MemWrite]>], (ins Tile_Tile:$value)> {
  let summary = "writes a window";
  let assemblyFormat = window # "`=` $value" # types # "`,` type($value)";
}

def Tile_Order : Tile_Enum<"Order", "how an access is ordered", ["weak", "relaxed", "acquire", "release", "acq_rel"]>;
def Tile_Scope : Tile_Enum<"Scope", "who sees that order", ["block", "cluster", "device", "system"]>;

// Elements are named by a tile of signed i32 or i64 indices for each axis. One is left alone where `mask` is false or,
// unless the access is `unchecked`, an index is negative or too large. All tiles are of one size.
class Tile_Elements<string mnemonic, list<Trait> traits, dag own> : Tile_Op<mnemonic, traits> {
  let arguments = !con((ins Tile_Array:$array, Variadic<Tile_Tile>:$indices, Tile_Tile:$mask, Tile_Tile:$value), own,
                       (ins Tile_Order:$order, Tile_Scope:$scope, UnitAttr:$unchecked));
  string elements = "$order $scope $array `[` $indices `]` `if` $mask `,` $value ";
  string types = " attr-dict `:` qualified(type($array)) `[` type($indices) `]` `,` type($mask) `,` type($value)";
  let hasVerifier = 1;
}

def Tile_GatherOp : Tile_Elements<"gather", [AllTypesMatch<["value", "result"]>], (ins)> {
  let summary = "reads elements, and gives `value` for those left alone";
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = elements # types;
}

def Tile_ScatterOp : Tile_Elements<"scatter", [], (ins)> {
  let summary = "writes elements";
  let assemblyFormat = elements # types;
}

def Tile_Update : Tile_Enum<"Update", "an atomic operation",
                            ["add", "bit_and", "bit_or", "bit_xor", "exchange", "min", "max", "umin", "umax"]>;

def Tile_AtomicOp : Tile_Elements<"atomic", [AllTypesMatch<["value", "result"]>], (ins Tile_Update:$kind)> {
  let summary = "updates each element in one step. It gives the old values, and 0 for those left alone.";
  let description = [{ Elements have 32 or 64 bits. `add` and `exchange` also take floats, and `add` those of 16 bits. }];
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$kind " # elements # types;
}

def Tile_SwapOp : Tile_Elements<"swap", [AllTypesMatch<["value", "expected", "result"]>], (ins Tile_Tile:$expected)> {
  let summary = "replaces the elements that have the expected bits. It gives the old ones, or else the expected.";
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = elements # "`for` $expected" # types;
}

//===--- The block ---===//

def Tile_LeaderOp : Tile_Op<"leader", [Pure]> {
  let summary = "true in just one thread, for what a block does once. No tile is used under it.";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_AssumeOp : Tile_Op<"assume", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "an integer that the program says is a multiple of `divisor`";
  let arguments = (ins AnySignlessInteger:$value, I64Attr:$divisor);
  let results = (outs AnySignlessInteger:$result);
  let assemblyFormat = "$value `multiple_of` $divisor attr-dict `:` type($value)";
}

def Tile_AwaitGridOp : Tile_Op<"await_grid"> {
  let summary = "waits for the kernel that this one was allowed to overtake";
  let assemblyFormat = "attr-dict";
}

def Tile_AdmitGridOp : Tile_Op<"admit_grid"> {
  let summary = "lets the next kernel start";
  let assemblyFormat = "attr-dict";
}

//===--- What only passes make ---===//

def Tile_ConvertOp : Tile_Op<"convert", [Pure]> {
  let summary = "the same tile in another layout";
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def Tile_ShareOp : Tile_Op<"share"> {
  let summary = "puts a tile into shared memory";
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Buffer:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` qualified(type($result))";
}

def Tile_ReadOp : Tile_Op<"read"> {
  let summary = "takes a tile from shared memory";
  let arguments = (ins Tile_Buffer:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source)) `->` type($result)";
}

def Tile_FetchOp : Tile_Window<"fetch", [], (ins I32Attr:$ring, I32Attr:$slots)> {
  let summary = "a window that a tensor map brings to the next of a ring of buffers, with zeros outside the array";
  let description = [{
    After `specialize-warps`, one copy of it has the attribute `issues` and no use. The other only waits.
  }];
  let results = (outs Tile_Buffer:$result);
  let assemblyFormat = window # "`ring` $ring `of` $slots" # types # "`->` qualified(type($result))";
}

def Tile_ReleaseOp : Tile_Op<"release"> {
  let summary = "frees the oldest buffer of a ring that is in use";
  let arguments = (ins I32Attr:$ring);
  let assemblyFormat = "`ring` $ring attr-dict";
}

def Tile_AwaitProductsOp : Tile_Op<"await_products", [AllTypesMatch<["sums", "results"]>]> {
  let summary = "waits until at most `pending` overlapped products are running, after which `sums` can be used";
  let arguments = (ins I32Attr:$pending, Variadic<Tile_Tile>:$sums);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = "$pending ` ` `(` $sums `)` attr-dict `:` functional-type($sums, $results)";
}

def Tile_AllocateOp : Tile_Op<"allocate"> {
  let summary = "the first of several buffers";
  let arguments = (ins I32Attr:$slots);
  let results = (outs Tile_Buffer:$result);
  let assemblyFormat = "$slots attr-dict `:` qualified(type($result))";
}

def Tile_SlotOp : Tile_Op<"slot", [Pure, AllTypesMatch<["first", "result"]>]> {
  let summary = "one of those";
  let arguments = (ins Tile_Buffer:$first, I32:$index);
  let results = (outs Tile_Buffer:$result);
  let assemblyFormat = "$first `[` $index `]` attr-dict `:` qualified(type($result))";
}

def Tile_CopyOp : Tile_Window<"copy", [], (ins Tile_Buffer:$target)> {
  let summary = "starts to copy a window to a buffer, with zeros outside the array";
  let assemblyFormat = window # "`to` $target" # types # "`,` qualified(type($target))";
}

def Tile_CopyElementsOp : Tile_Elements<"copy_elements", [], (ins Tile_Buffer:$target)> {
  let summary = "the same for a gather whose `value` is zero";
  let assemblyFormat = elements # "`to` $target" # types # "`,` qualified(type($target))";
}

def Tile_CommitOp : Tile_Op<"commit"> {
  let summary = "makes a group of the copies that have been started since the last one";
  let assemblyFormat = "attr-dict";
}

def Tile_AwaitCopiesOp : Tile_Op<"await_copies"> {
  let summary = "waits for all but the last `pending` groups, and then for the block";
  let arguments = (ins I32Attr:$pending);
  let assemblyFormat = "$pending attr-dict";
}

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "waits for the warps that hold tiles";
  let assemblyFormat = "attr-dict";
}

def Tile_Turn : Tile_Enum<"Turn", "what a warp group does with the tensor cores", ["open", "take", "pass", "close"]>;

def Tile_TurnOp : Tile_Op<"turn"> {
  let summary = "has two warp groups take turns, the first one first. Each opens and closes that once.";
  let arguments = (ins Tile_Turn:$kind);
  let assemblyFormat = "$kind attr-dict";
}

def Tile_NextBlockOp : Tile_Op<"next_block"> {
  let summary = "what follows is another block's work, whose accesses to arrays need no order with earlier ones";
  let assemblyFormat = "attr-dict";
}

def Tile_PartWarpsOp : Tile_Op<"part_warps"> {
  let summary = "sets up the rings, and is true in the warps that issue fetches";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_EnterRoleOp : Tile_Op<"enter_role"> {
  let summary = "shares out the registers. For the warps that issue fetches, it is true in the thread that does so.";
  let arguments = (ins UnitAttr:$issues);
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}
