// Finds a place for the memory that a kernel allocates: see `allocate_symbol`.
//
// A line needs one place, and one more for each pointer that may still hold what it made in an earlier round of a loop.
#include "compiler/llvm/temporaries.hpp"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/llvm/heap.hpp"
#include "compiler/llvm/lifetime.hpp"
#include "compiler/llvm/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

/// Up to this size, copying an array costs less than keeping it out of registers.
constexpr std::uint64_t largest_moved = 256;

bool is_call_of(const Value* value, StringRef symbol) {
  const auto* call = dyn_cast<CallInst>(value);
  return call && call->getCalledFunction() && call->getCalledFunction()->getName() == symbol;
}

SmallVector<CallInst*> calls_of(Function& function, StringRef symbol) {
  SmallVector<CallInst*> calls;
  if (!function.getParent()->getFunction(symbol)) return calls;
  for (Instruction& instruction : instructions(function)) {
    if (is_call_of(&instruction, symbol)) calls.push_back(cast<CallInst>(&instruction));
  }
  return calls;
}

struct Shape {
  std::uint64_t size = 0, alignment = 1;
  bool operator==(const Shape&) const = default;
};

/// Empty unless the memory belongs on the stack.
std::optional<Shape> stack_shape(const CallInst& site) {
  const auto* size = dyn_cast<ConstantInt>(site.getArgOperand(0));
  const bool may_use_heap = cast<ConstantInt>(site.getArgOperand(2))->isOne();
  if (!size || (may_use_heap && size->getZExtValue() > largest_on_stack)) return std::nullopt;
  return Shape{size->getZExtValue(), cast<ConstantInt>(site.getArgOperand(1))->getZExtValue()};
}

/// It has the line of the instruction that it stands for.
AllocaInst* stack_memory(Instruction& owner, Shape shape) {
  Type* type = ArrayType::get(Type::getInt8Ty(owner.getContext()), shape.size);
  auto* memory = new AllocaInst(type, 0, nullptr, Align(shape.alignment), "",
                                owner.getFunction()->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  memory->setDebugLoc(owner.getDebugLoc());
  return memory;
}

void replace(Instruction& old, Value* memory) {
  old.replaceAllUsesWith(memory);
  old.eraseFromParent();
}

/// One of `places` that none of the survivors points into. There is one more place than there are survivors.
Value* vacant(IRBuilderBase& builder, ArrayRef<Value*> places, ArrayRef<Value*> survivors,
              function_ref<Value*(Value*, Value*)> holds) {
  Value* chosen = places.back();
  for (Value* place : places.drop_back()) {
    Value* taken = builder.getFalse();
    for (Value* survivor : survivors) taken = builder.CreateOr(holds(place, builder.CreateFreeze(survivor)), taken);
    chosen = builder.CreateSelect(taken, chosen, place);
  }
  return chosen;
}

void put_on_stack(CallInst& site, Shape shape, ArrayRef<Value*> survivors = {}) {
  for (User* user : make_early_inc_range(site.users())) {
    auto* test = dyn_cast<ICmpInst>(user);
    if (!test || !test->isEquality() || !isa<ConstantPointerNull>(test->getOperand(1))) continue;
    replace(*test, ConstantInt::getBool(test->getContext(), test->getPredicate() == ICmpInst::ICMP_NE));
  }
  SmallVector<Value*> places(survivors.size() + 1);
  for (Value*& place : places) place = stack_memory(site, shape);
  IRBuilder<> builder(&site);
  replace(site, vacant(builder, places, survivors, [&](Value* place, Value* pointer) {
            return emit_is_between(builder, pointer, place,
                                   builder.CreateConstGEP1_64(builder.getInt8Ty(), place, shape.size));
          }));
}

/// Gives memory of its own to each phi that is the only way to a small array, and copies the array on the way in. In
/// `x = x + v`, `x` is then no choice between addresses, and can live in registers.
class Moves {
 public:
  explicit Moves(ArrayRef<CallInst*> sites) {
    for (CallInst* site : sites) {
      if (const auto shape = stack_shape(*site); shape && shape->size <= largest_moved) owners_[site] = *shape;
    }
    for (std::size_t i = 0; i < owners_.size(); ++i) {
      const auto [owner, shape] = owners_.begin()[i];
      for (User* user : owner->users()) {
        if (auto* phi = dyn_cast<PHINode>(user)) owners_.insert({phi, shape});
      }
    }
  }

  void run() {
    while (drop_shared_ones()) {
    }
    MapVector<std::pair<BasicBlock*, BasicBlock*>, SmallVector<std::pair<Instruction*, Value*>>> edges;
    for (PHINode* phi : phis()) {
      for (auto [from, source] : zip(phi->blocks(), phi->incoming_values())) {
        if (source != phi && !isa<Constant>(source)) edges[{from, phi->getParent()}].emplace_back(phi, source);
      }
    }
    for (const auto& [edge, moves] : edges) {
      BasicBlock* block =
          edge.first->getSingleSuccessor() ? edge.first : SplitBlockPredecessors(edge.second, {edge.first}, "");
      IRBuilder<> builder(block->getTerminator());
      SmallVector<Value*> sources;  // All are read before any is written, since variables may swap.
      for (const auto& [phi, source] : moves) {
        sources.push_back(moves.size() == 1 ? source
                                            : copy(builder, stack_memory(*phi, owners_[phi]), source, owners_[phi]));
      }
      for (const auto& [move, source] : zip(moves, sources)) copy(builder, move.first, source, owners_[move.first]);
    }
    for (PHINode* phi : phis()) replace(*phi, stack_memory(*phi, owners_[phi]));
  }

 private:
  static Value* copy(IRBuilderBase& builder, Value* to, Value* from, Shape shape) {
    builder.CreateMemCpy(to, Align(shape.alignment), from, Align(shape.alignment), shape.size);
    return to;
  }

  SmallVector<PHINode*> phis() const {
    SmallVector<PHINode*> found;
    for (Instruction* owner : make_first_range(owners_)) {
      if (auto* phi = dyn_cast<PHINode>(owner)) found.push_back(phi);
    }
    return found;
  }

  /// Forgets the phis whose array something else may see. False if there was none.
  bool drop_shared_ones() {
    DenseMap<Instruction*, std::unique_ptr<Lifetime>> lifetimes;
    const auto is_shared = [&](Instruction* owner, BasicBlock* block) {
      auto& lifetime = lifetimes[owner];
      if (!lifetime) lifetime = std::make_unique<Lifetime>(*owner, [&](PHINode* phi) { return owners_.contains(phi); });
      return lifetime->escapes() || lifetime->enters(block);
    };
    const auto can_take = [&](PHINode* phi, const Use& source) {
      if (isa<ConstantPointerNull, UndefValue>(source)) return true;
      const auto owner = owners_.find(dyn_cast<Instruction>(source));
      if (owner == owners_.end() || owner->second != owners_[phi] || is_shared(owner->first, phi->getParent()))
        return false;
      return none_of(phi->getParent()->phis(), [&](const PHINode& other) {
        return &other != phi && other.getIncomingValueForBlock(phi->getIncomingBlock(source)) == source;
      });
    };
    SmallPtrSet<Instruction*, 8> dropped;
    for (PHINode* phi : phis()) {
      const bool takes_all = all_of(phi->incoming_values(), [&](const Use& source) { return can_take(phi, source); });
      if (!takes_all || is_shared(phi, phi->getParent())) dropped.insert(phi);
    }
    owners_.remove_if([&](const auto& owner) { return dropped.contains(owner.first); });
    return !dropped.empty();
  }

  MapVector<Instruction*, Shape> owners_;
};

/// What has to be known of a line before any is rewritten.
struct Plan {
  CallInst* site;
  SmallVector<Value*> survivors;
  SmallVector<unsigned> slots;  ///< None on the stack.
  SmallVector<Instruction*> ends;
};

/// Lines whose memory is never in use in the same block share their slots.
void choose_slots(Plan& plan, const Lifetime& lifetime, std::vector<DenseSet<BasicBlock*>>& occupied) {
  DenseSet<BasicBlock*> blocks(from_range, lifetime.blocks());
  if (!lifetime.escapes()) plan.ends = lifetime.ends();
  for (Instruction* end : plan.ends) blocks.insert(end->getParent());
  if (lifetime.escapes()) {
    for (BasicBlock& block : *plan.site->getFunction()) {
      blocks.insert(&block);
      if (isa<ReturnInst>(block.getTerminator())) plan.ends.push_back(block.getTerminator());
    }
  }
  for (unsigned slot = 0; plan.slots.size() <= plan.survivors.size(); ++slot) {
    if (slot == occupied.size()) occupied.emplace_back();
    if (any_of(blocks, [&](BasicBlock* block) { return occupied[slot].contains(block); })) continue;
    occupied[slot].insert_range(blocks);
    plan.slots.push_back(slot);
  }
}

void put_in_slots(const Plan& plan, const HeapFrame& frame) {
  IRBuilder<> builder(plan.site);
  const auto places = map_to_vector(plan.slots, [&](unsigned slot) { return frame.slot(builder, slot); });
  Value* slot = vacant(builder, places, plan.survivors,
                       [&](Value* place, Value* pointer) { return HeapFrame::holds(builder, place, pointer); });
  replace(*plan.site, HeapFrame::acquire(builder, slot, plan.site->getArgOperand(0)));
}

bool are_apart(const Value* first, const Value* second) {
  const auto is_own = [](const Value* object) {
    return isa<AllocaInst>(object) || is_call_of(object, allocate_symbol);
  };
  const auto is_known = [&](const Value* object) { return is_own(object) || isa<Argument, Constant>(object); };
  SmallVector<const Value*> firsts, seconds;
  getUnderlyingObjects(first, firsts, nullptr, /*MaxLookup=*/0);
  getUnderlyingObjects(second, seconds, nullptr, /*MaxLookup=*/0);
  return all_of(firsts, [&](const Value* a) {
    return all_of(seconds,
                  [&](const Value* b) { return a != b && is_known(a) && is_known(b) && (is_own(a) || is_own(b)); });
  });
}

}  // namespace

void describe_temporaries(Module& module) {
  for (const StringRef symbol : {allocate_symbol, needs_copy_symbol}) {
    Function* function = module.getFunction(symbol);
    if (!function) continue;
    symbol == allocate_symbol ? function->setOnlyAccessesInaccessibleMemory() : function->setDoesNotAccessMemory();
    function->setWillReturn();
  }
}

void place_plain_temporaries(Function& function) {
  for (CallInst* site : calls_of(function, allocate_symbol)) {
    if (const auto shape = stack_shape(*site); shape && !Lifetime(*site).reaches_phi()) put_on_stack(*site, *shape);
  }
}

bool has_temporaries(Function& function) {
  return !calls_of(function, allocate_symbol).empty() || !calls_of(function, needs_copy_symbol).empty();
}

void decide_copies(Function& function) {
  SmallVector<WeakTrackingVH> unused;
  for (CallInst* question : calls_of(function, needs_copy_symbol)) {
    const auto* items = dyn_cast<ConstantInt>(question->getArgOperand(2));
    Value* answer = question->getArgOperand(3);
    unused.emplace_back(answer);
    if (are_apart(question->getArgOperand(0), question->getArgOperand(1))) {
      answer = ConstantInt::getFalse(function.getContext());
    } else if (items && items->getSExtValue() <= always_copied && !isa<Constant>(answer)) {
      answer = ConstantInt::getTrue(function.getContext());
    }
    replace(*question, answer);
  }
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
}

void place_temporaries(Function& function) {
  removeUnreachableBlocks(function);
  Moves(calls_of(function, allocate_symbol)).run();
  std::vector<Plan> plans;
  std::vector<DenseSet<BasicBlock*>> occupied;
  for (CallInst* site : calls_of(function, allocate_symbol)) {
    const Lifetime lifetime(*site);
    Plan& plan = plans.emplace_back(Plan{site, lifetime.survivors()});
    if (!stack_shape(*site)) choose_slots(plan, lifetime, occupied);
  }
  std::optional<HeapFrame> frame;
  if (!occupied.empty()) frame.emplace(function, occupied.size());
  for (const Plan& plan : plans) {
    for (Instruction* end : plan.ends) {
      IRBuilder<> builder(end);
      for (const unsigned slot : plan.slots) HeapFrame::release(builder, frame->slot(builder, slot));
    }
  }
  for (const Plan& plan : plans) {
    plan.slots.empty() ? put_on_stack(*plan.site, *stack_shape(*plan.site), plan.survivors)
                       : put_in_slots(plan, *frame);
  }
}

}  // namespace cupola::compiler
