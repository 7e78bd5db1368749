"""The decisions from which a generator makes a program, and their shrinking.

Decisions form a tree that mirrors the program. Any tree gives a valid program, and 0 is always the simplest choice.
"""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Tree(NamedTuple):
    """The decisions for one part of a program, and the parts within it."""

    label: str
    numbers: list[int]
    parts: list[Tree]


class Choices:
    """Draws from a seed or replays a tree, and records what it gave as `tree`."""

    def __init__(self, source: int | Tree) -> None:
        self._random = None if isinstance(source, Tree) else random.Random(source)
        self._given = source if isinstance(source, Tree) else Tree("", [], [])
        self.tree = Tree("", [], [])

    def below(self, limit: int) -> int:
        given, position = self._given.numbers, len(self.tree.numbers)
        if self._random:
            number = self._random.randrange(limit)
        else:
            number = given[position] % limit if position < len(given) else 0
        self.tree.numbers.append(number)
        return number

    def among(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def one_in(self, count: int) -> bool:
        return self.below(count) == count - 1

    def part(self, label: str, make: Callable[[], T]) -> T:
        """Runs `make` on a branch of the tree, so that shrinking it leaves the others as they are."""
        outer_given, outer = self._given, self.tree
        position = len(outer.parts)
        self._given = outer_given.parts[position] if position < len(outer_given.parts) else Tree(label, [], [])
        self.tree = Tree(label, [], [])
        outer.parts.append(self.tree)
        try:
            return make()
        finally:
            self._given, self.tree = outer_given, outer

    def several(self, least: int, most: int, make: Callable[[], T]) -> list[T]:
        """The results of `make`, which must be a `part`. Shrinking can drop any of them."""

        def make_all() -> list[T]:
            count = self._random.randint(least, most) if self._random else min(len(self._given.parts), most)
            return [make() for _ in range(count)]

        return self.part("several", make_all)


def part(method: F) -> F:
    """Makes a method of a generator, whose `choose` is its `Choices`, a part of the tree."""

    @functools.wraps(method)
    def in_part(self: Any, *args: Any, **keywords: Any) -> Any:
        return self.choose.part(method.__name__, lambda: method(self, *args, **keywords))

    return in_part  # type: ignore[return-value]


def _within(tree: Tree) -> Iterator[Tree]:
    for each in tree.parts:
        yield each
        yield from _within(each)


def _simpler(tree: Tree) -> Iterator[Tree]:
    """Trees that differ from this one in one place, the boldest changes first."""
    label, numbers, parts = tree
    for index, each in enumerate(parts):
        inner = [[found] for found in _within(each) if found.label == each.label]
        for instead in [[] if label == "several" else [Tree(each.label, [], [])], *inner]:
            yield Tree(label, numbers, parts[:index] + instead + parts[index + 1 :])
    for index, each in enumerate(parts):
        for instead in _simpler(each):
            yield Tree(label, numbers, [*parts[:index], instead, *parts[index + 1 :]])
    for index, number in enumerate(numbers):
        if number:
            yield Tree(label, [*numbers[:index], 0, *numbers[index + 1 :]], parts)


def _weight(tree: Tree) -> tuple[int, int]:
    trees = [tree, *_within(tree)]
    return len(trees), sum(sum(each.numbers) for each in trees)


def shrink(tree: Tree, generate: Callable[[Choices], T], fails: Callable[[T], bool], tries: int = 600) -> T:
    """The simplest program that is found to fail, starting from the one that `tree` gives."""
    best, seen = generate(Choices(tree)), set()
    candidates = _simpler(tree)
    while len(seen) < tries and (candidate := next(candidates, None)):
        choices = Choices(candidate)
        program = generate(choices)
        if _weight(choices.tree) < _weight(tree) and str(program) not in seen:
            seen.add(str(program))
            if fails(program):
                tree, best = choices.tree, program
                candidates = _simpler(tree)
    return best
