"""Rules of the source that neither ruff nor import-linter can check."""

import ast
from collections import defaultdict
from pathlib import Path

import elman

SOURCE = Path(elman.__file__).parent
TREES = {path: ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}


def is_on_self(node):
    value = node.value.func if isinstance(node.value, ast.Call) else node.value
    return isinstance(value, ast.Name) and value.id in ("self", "cls", "super")


def test_no_package_reads_anothers_private_fields():
    """A subclass may use those of its base, through `self`."""
    owners, reads = defaultdict(set), []
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                for member in node.body:
                    targets = getattr(member, "targets", [getattr(member, "target", member)])
                    for target in targets:
                        owners[getattr(target, "name", getattr(target, "id", ""))].add(path.parent)
            elif isinstance(node, ast.Attribute) and node.attr[0] == "_" != node.attr[1]:
                if not is_on_self(node):
                    reads.append((path, node))
                elif isinstance(node.ctx, ast.Store):
                    owners[node.attr].add(path.parent)
    ours = [(path, node) for path, node in reads if owners[node.attr]]  # the rest are libraries'
    assert len(ours) > 20
    assert [
        f"{path.relative_to(SOURCE)}:{node.lineno} {node.attr}"
        for path, node in ours
        if path.parent not in owners[node.attr]
    ] == []


def test_no_method_only_raises():
    classes = [n for tree in TREES.values() for n in ast.walk(tree) if isinstance(n, ast.ClassDef)]
    methods = [(c, m) for c in classes for m in c.body if isinstance(m, ast.FunctionDef)]
    assert len(methods) > 500
    assert [
        f"{owner.name}.{method.name}"
        for owner, method in methods
        if [type(each) for each in method.body[ast.get_docstring(method) is not None :]]
        == [ast.Raise]
    ] == []
