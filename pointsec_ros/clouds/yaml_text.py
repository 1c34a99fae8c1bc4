"""The YAML that rosbag2 keeps its metadata in."""

import io
import warnings
from typing import Any

from ruamel.yaml import YAML

_MOST_CHARACTERS = 1 << 22


def load_yaml(text: str) -> Any:
    """Every value comes as text, so that none is taken for a date. None if it is not YAML."""
    if len(text) > _MOST_CHARACTERS:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return YAML(typ="base", pure=True).load(text)
    except Exception:  # deep nesting, for one, is a RecursionError
        return None


def dump_yaml(value: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = False, _MOST_CHARACTERS
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(value, text)
    return text.getvalue()
