"""Where a run's weights come from: for resuming it, and for the card that goes with them."""

import hashlib
import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pointsec_ros.errors import PointSecError
from pointsec_ros.networks.bundle import find_bundle

CARD_FILE, _TERMS = "card.md", "## Data and terms"


def fingerprint(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(files):
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def claim_checkpoints(folder: Path, settings: Mapping[str, object]) -> None:
    """A run goes on only as it began, or held-out scenes could already be in its weights."""
    path, wanted = folder / "run.json", json.loads(json.dumps(settings))
    if any(folder.glob("*.safetensors")) and path.exists():
        begun = json.loads(path.read_text())
        if changed := [name for name in wanted if begun.get(name) != wanted[name]]:
            raise PointSecError(
                f"the run in {folder} began with other {' and '.join(changed)}: "
                "give the same again to resume it, or a new output folder"
            )
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(wanted, indent=1) + "\n")


def card(
    recipe: str,
    classes: Sequence[str],
    arguments: Sequence[str],
    data: Path | None,
    bundles: Iterable[str],
    tables: Iterable[object],
) -> str:
    own = f"The terms of `{data.name}` pass" if data else "The simulator adds no terms"
    sections = [
        f"# {recipe}\n\nClasses: {', '.join(classes)}.\n\n    pointsec {shlex.join(arguments)}\n",
        *map(str, tables),
        f"{_TERMS}\n\n{own} to these weights.\n",
    ]
    for bundle in dict.fromkeys(bundles):
        path = find_bundle(bundle) / CARD_FILE
        theirs = path.read_text().split(_TERMS, 1)[-1] if path.exists() else "It has no card."
        quoted = "\n".join(f"> {line}".rstrip() for line in theirs.strip().splitlines())
        sections.append(f"Some came from `{path.parent.name}`, whose terms hold too:\n\n{quoted}\n")
    return "\n".join(sections)
