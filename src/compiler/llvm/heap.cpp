#include "compiler/llvm/heap.hpp"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

namespace cupola::compiler {
namespace {

using namespace llvm;

// A frame is its caller's, its own end, and then its slots. A slot is the begin and the end of its memory, and then
// room for a small array. All start with two pointers.
constexpr std::uint64_t second_pointer = 8, header_size = 16;

std::uint64_t slot_room(IRBuilderBase& builder) { return room_in_slot(*builder.GetInsertBlock()->getModule()); }
std::uint64_t slot_size(IRBuilderBase& builder) { return header_size + slot_room(builder); }

constexpr StringLiteral frame_mark = "cupola.frame";

Value* field(IRBuilderBase& builder, Value* base, std::uint64_t offset) {
  return builder.CreateConstGEP1_64(builder.getInt8Ty(), base, offset);
}

Value* read(IRBuilderBase& builder, Value* base, std::uint64_t offset = 0) {
  return builder.CreateLoad(builder.getPtrTy(), field(builder, base, offset));
}

void write(IRBuilderBase& builder, Value* base, Value* first, Value* second) {
  builder.CreateStore(first, base);
  builder.CreateStore(second, field(builder, base, second_pointer));
}

Value* null(IRBuilderBase& builder) { return ConstantPointerNull::get(builder.getPtrTy()); }

BasicBlock* new_block(IRBuilderBase& builder) {
  return BasicBlock::Create(builder.getContext(), "", builder.GetInsertBlock()->getParent());
}

/// Calls a function of the module, which `define` writes if it is not there yet.
Value* call(IRBuilderBase& builder, StringRef name, Type* result, ArrayRef<Value*> arguments,
            function_ref<void(IRBuilderBase&, Function&)> define = nullptr) {
  const auto types = map_to_vector(arguments, [](const Value* argument) { return argument->getType(); });
  FunctionCallee callee =
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, FunctionType::get(result, types, false));
  if (auto* function = cast<Function>(callee.getCallee()); define && function->empty()) {
    function->setLinkage(GlobalValue::InternalLinkage);
    function->addFnAttr(Attribute::NoInline);
    function->setDoesNotThrow();
    IRBuilder<> body(BasicBlock::Create(builder.getContext(), "", function));
    define(body, *function);
  }
  return builder.CreateCall(callee, arguments);
}

void define_release(IRBuilderBase& builder, Function& function) {
  Value* slot = function.getArg(0);
  BasicBlock *on_heap = new_block(builder), *done = new_block(builder);
  Value* begin = read(builder, slot);
  write(builder, slot, null(builder), null(builder));
  builder.CreateCondBr(
      builder.CreateAnd(builder.CreateIsNotNull(begin), builder.CreateICmpNE(begin, field(builder, slot, header_size))),
      on_heap, done);
  builder.SetInsertPoint(on_heap);
  call(builder, "free", builder.getVoidTy(), {begin});
  builder.CreateBr(done);
  builder.SetInsertPoint(done);
  builder.CreateRetVoid();
}

void define_acquire(IRBuilderBase& builder, Function& function) {
  Value *slot = function.getArg(0), *size = function.getArg(1);
  BasicBlock *small = new_block(builder), *large = new_block(builder);
  HeapFrame::release(builder, slot);
  builder.CreateCondBr(builder.CreateICmpULE(size, builder.getInt64(slot_room(builder))), small, large);
  for (BasicBlock* block : {small, large}) {
    builder.SetInsertPoint(block);
    Value* begin =
        block == small ? field(builder, slot, header_size) : call(builder, "malloc", builder.getPtrTy(), {size});
    write(builder, slot, begin, builder.CreatePtrAdd(begin, size));
    builder.CreateRet(begin);
  }
}

void define_release_frames(IRBuilderBase& builder, Function& function) {
  BasicBlock *entry = builder.GetInsertBlock(), *next_frame = new_block(builder), *open = new_block(builder);
  BasicBlock *next_slot = new_block(builder), *done = new_block(builder);
  builder.CreateBr(next_frame);
  builder.SetInsertPoint(next_frame);
  PHINode* frame = builder.CreatePHI(builder.getPtrTy(), 2);
  builder.CreateCondBr(builder.CreateIsNull(frame), done, open);
  builder.SetInsertPoint(open);
  Value *caller = read(builder, frame), *end = read(builder, frame, second_pointer),
        *first = field(builder, frame, header_size);
  builder.CreateBr(next_slot);
  builder.SetInsertPoint(next_slot);
  PHINode* slot = builder.CreatePHI(builder.getPtrTy(), 2);
  HeapFrame::release(builder, slot);
  Value* following = field(builder, slot, slot_size(builder));
  builder.CreateCondBr(builder.CreateICmpEQ(following, end), next_frame, next_slot);
  builder.SetInsertPoint(done);
  builder.CreateRetVoid();
  frame->addIncoming(function.getArg(0), entry);
  frame->addIncoming(caller, next_slot);
  slot->addIncoming(first, open);
  slot->addIncoming(following, next_slot);
}

/// The store that fills in the link of the function's frame, if it has one.
StoreInst* link_of(Function& function) {
  const auto found =
      find_if(function.getEntryBlock(), [](const Instruction& each) { return each.hasMetadata(frame_mark); });
  return found == function.getEntryBlock().end() ? nullptr : cast<StoreInst>(&*found);
}

/// A function with the body of this one and a further parameter, which its callers leave null.
Function* with_frame_parameter(Function& function) {
  auto types = to_vector(function.getFunctionType()->params());
  types.push_back(PointerType::getUnqual(function.getContext()));
  Function* wider = Function::Create(FunctionType::get(function.getReturnType(), types, false), function.getLinkage(),
                                     "", function.getParent());
  wider->copyAttributesFrom(&function);
  wider->copyMetadata(&function, 0);
  wider->takeName(&function);
  wider->splice(wider->begin(), &function);
  for (auto [from, to] : zip(function.args(), wider->args())) from.replaceAllUsesWith(&to);
  for (User* user : make_early_inc_range(function.users())) {
    auto* old = cast<CallInst>(user);
    IRBuilder<> builder(old);
    auto arguments = to_vector_of<Value*>(old->args());
    arguments.push_back(null(builder));
    old->replaceAllUsesWith(builder.CreateCall(wider, arguments));
    old->eraseFromParent();
  }
  function.eraseFromParent();
  return wider;
}

}  // namespace

/// A program that recurses gets no room: the driver cannot size its stack, of which it has 1 KiB by default.
std::uint64_t room_in_slot(Module& module) {
  constexpr StringLiteral flag = "cupola.room";
  if (!module.getModuleFlag(flag)) {
    CallGraph calls(module);
    bool recurses = false;
    for (auto group = scc_begin(&calls); !group.isAtEnd(); ++group) recurses |= group.hasCycle();
    module.addModuleFlag(Module::Min, flag, recurses ? 0 : 128);
  }
  return mdconst::extract<ConstantInt>(module.getModuleFlag(flag))->getZExtValue();
}

HeapFrame::HeapFrame(Function& function, unsigned slots) {
  IRBuilder<> builder(&function.getEntryBlock(), function.getEntryBlock().begin());
  memory_ = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), header_size + slots * slot_size(builder)));
  memory_->setAlignment(Align(16));
  memory_->setDebugLoc({});  // It is no line's array.
  builder.CreateStore(null(builder), memory_)->setMetadata(frame_mark, MDNode::get(builder.getContext(), {}));
  builder.CreateStore(slot(builder, slots), field(builder, memory_, second_pointer));
  for (unsigned index = 0; index < slots; ++index) write(builder, slot(builder, index), null(builder), null(builder));
}

Value* HeapFrame::slot(IRBuilderBase& builder, unsigned index) const {
  return field(builder, memory_, header_size + index * slot_size(builder));
}

Value* HeapFrame::holds(IRBuilderBase& builder, Value* slot, Value* pointer) {
  Value* begin = read(builder, slot);
  return emit_is_between(builder, pointer, begin, read(builder, slot, second_pointer));
}

Value* HeapFrame::acquire(IRBuilderBase& builder, Value* slot, Value* size) {
  return call(builder, acquire_symbol, builder.getPtrTy(), {slot, size}, define_acquire);
}

void HeapFrame::release(IRBuilderBase& builder, Value* slot) {
  call(builder, "cupola_release", builder.getVoidTy(), {slot}, define_release);
}

Value* emit_is_between(IRBuilderBase& builder, Value* pointer, Value* begin, Value* end) {
  Value* not_before = builder.CreateICmpUGE(pointer, begin);
  return builder.CreateAnd(not_before, builder.CreateICmpULT(pointer, end));
}

void free_heap_on_exit(Module& module) {
  Function* exit = Intrinsic::getDeclarationIfExists(&module, Intrinsic::nvvm_exit);
  if (!exit || !module.getFunction(acquire_symbol)) return;
  SmallSetVector<Function*, 8> reach_exit;
  reach_exit.insert(exit);
  for (std::size_t i = 0; i < reach_exit.size(); ++i) {
    for (User* user : reach_exit[i]->users()) reach_exit.insert(cast<CallInst>(user)->getFunction());
  }
  SmallVector<Function*> callees = {exit};
  DenseMap<const Function*, Value*> frames;
  for (Function* function : drop_begin(reach_exit)) {
    Value* callers = ConstantPointerNull::get(PointerType::getUnqual(module.getContext()));
    if (function->hasLocalLinkage()) {
      function = callees.emplace_back(with_frame_parameter(*function));
      callers = function->getArg(function->arg_size() - 1);
    }
    StoreInst* link = link_of(*function);
    if (link) link->setOperand(0, callers);
    frames[function] = link ? link->getPointerOperand() : callers;
  }
  for (Function* callee : callees) {
    for (User* user : callee->users()) {
      auto* site = cast<CallInst>(user);
      Value* frame = frames.lookup(site->getFunction());
      IRBuilder<> builder(site);
      if (callee != exit) site->setArgOperand(site->arg_size() - 1, frame);
      if (callee == exit) call(builder, "cupola_release_frames", builder.getVoidTy(), {frame}, define_release_frames);
    }
  }
}

}  // namespace cupola::compiler
