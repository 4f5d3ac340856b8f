import ast
from pathlib import Path

import ape

LAYERS = "core edits backends data score programs table runs results propose optimize config"
LAYERS += " report api suites cli"


def test_imports_point_down():
    rank = {name: at for at, name in enumerate(LAYERS.split())}
    root = Path(ape.__file__).parent
    upward = []
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        own = rank[path.relative_to(root).parts[0].removesuffix(".py")]
        for node in ast.walk(ast.parse(path.read_bytes())):
            is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("ape.")
            if is_ours and rank[node.module.split(".")[1]] > own:
                upward.append(f"{path.relative_to(root)} imports {node.module}")
    assert not upward
