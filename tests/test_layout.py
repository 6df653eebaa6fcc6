"""Imports point one way, down the table in docs/architecture.rst."""

import ast
from pathlib import Path

import snn_fast

ORDER = """
    __main__ cli __init__ plot datasets api clustering graph streaming partitions neighbors data
    metrics runtime _core
"""


def test_imports_point_one_way():
    root, order = Path(snn_fast.__file__).parent, ORDER.split()
    for path in root.rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                for name in [node.module] if node.module else [alias.name for alias in node.names]:
                    name = name.partition(".")[0]
                    target = name if name in order else "__init__"
                    assert order.index(target) > order.index(parts[0]), f"{path} imports {name}"
