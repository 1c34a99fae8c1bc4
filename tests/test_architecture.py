import ast
from pathlib import Path

import pointsec_ros

SOURCE = Path(pointsec_ros.__file__).parent
LAYERS = [
    {"arrays", "errors"},
    {"compute", "clouds"},
    {"networks"},
    {"scene"},
    {"purify", "latent"},
    {"model", "seal"},
    {"pipeline"},
    {"protection"},
    {"recordings"},
    {"nodes"},
    {"offline"},
    {"cli", "__init__"},
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports():
    """Each part of the package, with each dotted name that it imports."""
    for path in SOURCE.rglob("*.py"):
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((part, (prefix + alias.name).split(".")) for alias in node.names)


def test_imports_point_one_way():
    inner = {(part, name[1]) for part, name in imports() if name[0] == "pointsec_ros"}
    assert ("pipeline", "scene") in inner
    assert [(user, used) for user, used in inner if RANKS[used] > RANKS[user]] == []


def test_only_nodes_import_rclpy():
    assert {part for part, name in imports() if name[0] == "rclpy"} == {"nodes"}
