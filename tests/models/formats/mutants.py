"""Changes each number in the kernel, and prints those that no stored model's test notices.

One compilation serves all the changes: the kernel's source is rewritten so that it adds an offset
from memory to each number. It takes a few minutes:

    NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.models.formats.mutants [NAME ...]

Each line has a number's name, and then the changes that went unnoticed. Those that remain have no
effect on a score, or one below the test's tolerance: marker values, filters that only save time,
keys of the vocabulary, and bounds of ranges that lie at characters which are never letters.
"""

import ast
import os
import signal
import sys
from importlib.machinery import PathFinder, SourceFileLoader

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

OFFSETS = np.zeros(1000, np.int64)
NUMBERS = []
"""The name of a constant, or the function and value of a literal, for each offset."""


@intrinsic
def offset(_, number):
    def lower(_context, builder, _signature, values):
        word = ir.IntType(64)
        first = word(OFFSETS.ctypes.data).inttoptr(word.as_pointer())
        return builder.load(builder.gep(first, values))

    return types.int64(types.int64), lower


class Mutator(ast.NodeTransformer):
    """Rewrites a compiled function. Literals of 0 and 1 are structure, and stay."""

    def __init__(self, module, function):
        self.module, self.function = module, function

    def visit_Subscript(self, node):
        return node if isinstance(node.slice, ast.Constant) else self.generic_visit(node)

    def visit_Constant(self, node):
        if type(node.value) is not int or node.value < 2:
            return node
        name = f"{self.function} {node.value}"
        count = sum(number.startswith(f"{name} #") for number in NUMBERS)
        return self.offset(node, f"{name} #{count + 1}")

    def visit_Name(self, node):
        value = self.module.get(node.id)
        if isinstance(value, np.uint64):
            changed = ast.unparse(self.offset(ast.Constant(0), node.id))
            return ast.parse(f"{node.id} + np.uint64({changed})", mode="eval").body
        return self.offset(node, node.id) if type(value) is int else node

    def offset(self, node, name):
        if name not in NUMBERS:
            NUMBERS.append(name)
        return ast.parse(f"{ast.unparse(node)} + offset_({NUMBERS.index(name)})", mode="eval").body


class Loader(SourceFileLoader):
    @classmethod
    def find_spec(cls, name, path, target=None):
        if name.startswith("features.text.") and name != "features.text.rows":
            spec = PathFinder.find_spec(name, path)
            spec.loader = cls(name, spec.origin)
            return spec
        return None

    def exec_module(self, module):
        tree, names = ast.parse(self.get_source(self.name)), vars(module)
        exec(compile(tree, self.path, "exec"), names)  # to learn the constants' types
        for node in tree.body:
            if isinstance(node, ast.FunctionDef) and node.decorator_list:
                node.body = list(map(Mutator(names, node.name).visit, node.body))
        names |= {"offset_": offset, "np": np}
        exec(compile(ast.unparse(tree), self.path, "exec"), names)


def is_noticed(number, step, is_unchanged):
    """In a child process, since a changed kernel may crash or never end. Both would be noticed."""
    if not (child := os.fork()):
        try:
            signal.alarm(10)
            OFFSETS[number] = step
            os._exit(0 if is_unchanged() else 1)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] != 0


def main():
    sys.meta_path.insert(0, Loader)
    from dataclasses import replace

    from tests.models.formats.test_stored_models import MODELS, TEXTS, changed_rows, stored

    def is_unchanged():
        # A copy has read nothing yet, and its lexicon is indexed anew.
        copies = [(replace(m, lexicon=replace(m.lexicon)), expected) for m, expected in models]
        parts = TEXTS[:200], TEXTS
        return not any(changed_rows(*copy, texts).size for texts in parts for copy in copies)

    models = [stored(name) for name in MODELS if name.endswith("default")]
    assert is_unchanged()
    for name in sys.argv[1:] or NUMBERS:
        number = NUMBERS.index(name)
        unnoticed = [step for step in (1, -1) if not is_noticed(number, step, is_unchanged)]
        print(name, *unnoticed, sep="\t", flush=True)


if __name__ == "__main__":
    main()
