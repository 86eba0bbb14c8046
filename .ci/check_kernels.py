"""Fail if a kernel lacks a docstring. Ruff's rules for docstrings skip private modules."""

import ast
import sys
from pathlib import Path

missing = []
for path in sorted(Path("src").rglob("*.py")):
    for node in ast.walk(ast.parse(path.read_bytes())):
        is_kernel = isinstance(node, ast.FunctionDef) and "kernel" in map(ast.unparse, node.decorator_list)
        if is_kernel and not ast.get_docstring(node):
            missing.append(f"{path}:{node.lineno}: the kernel {node.name} has no docstring")
if missing:
    sys.exit("\n".join(missing))
