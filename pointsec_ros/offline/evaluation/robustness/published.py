"""The figures of Zhang et al., "Ada3Diff", ACM MM 2023. Its Tables 1 to 4 are of CurveNet."""

ATTACKS = ("Clean", "3D-Adv", "kNN", "PGD", "AdvPC", "AOF", "Drop-200")


def _rows(rows: dict[str, tuple[float | None, ...]]) -> dict[str, dict[str, float | None]]:
    return {name: dict(zip(ATTACKS, row, strict=True)) for name, row in rows.items()}


CHAMFER = dict(zip(ATTACKS, (0, 0.59, 1.20, 6.35, 17.2, 21.3, 11.0), strict=True))
# By the number of classes: ModelNet40 and ShapeNet part.
DEFENCES = {
    40: _rows(
        {
            "No defence": (92.3, 0, 7.21, 0, 0.85, 0, 75.2),
            "SRS": (86.8, 84.9, 82.6, 74.8, 26.8, 18.2, 57.7),
            "SOR": (91.0, 88.1, 78.2, 64.0, 16.9, 8.27, 78.8),
            "DUP-Net": (88.8, 88.0, 85.3, 79.5, 49.4, 31.6, 74.2),
            "IF-Defense": (86.7, 86.6, 85.7, 83.7, 62.3, 47.3, 77.6),
            "PointSec": (88.4, 87.7, 87.2, 87.6, 85.9, 85.4, 78.1),
        }
    ),
    16: _rows(
        {
            "No defence": (98.5, 0, 16.6, 8.94, 15.0, 0.14, 87.9),
            "PointSec": (98.2, 97.9, 98.0, 98.0, 97.4, 96.8, 91.7),
        }
    ),
}
UNDEFENDED = {"pointnet": 89.0, "dgcnn": 92.3, "pct": 92.7, "pointconv": 91.9, "curvenet": 92.3}
VICTIMS = _rows(
    {
        "pointnet": (86.9, 86.9, 86.2, 85.9, 85.0, 84.1, 55.1),
        "dgcnn": (87.2, 86.7, 86.4, 85.9, 85.9, 85.3, 75.6),
        "pct": (87.6, 87.6, 86.9, 86.5, 85.5, 85.8, 71.8),
        "pointconv": (86.8, 85.5, 85.6, 86.3, 83.4, 83.5, 68.9),
        "curvenet": (88.4, 87.7, 87.2, 87.6, 85.9, 85.4, 77.8),
    }
)
DIVERGENCE = _rows(
    {
        "IF-Defense": (None, 5.48, 8.66, 4.47, 8.33, 19.38, None),
        "PointSec": (None, 5.26, 5.87, 4.56, 3.48, 4.94, None),
    }
)
BPDA = {"SRS": 12.6, "SOR": 15.5, "DUP-Net": 22.6, "IF-Defense": 32.0, "PointSec": 72.8}
