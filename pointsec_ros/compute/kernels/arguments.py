"""What a kernel can be given."""

from typing import NamedTuple

from torch import Tensor


class Rows(NamedTuple):
    """Some neighbouring columns of a wider table, which a kernel reads where they lie."""

    tensor: Tensor


Argument = Tensor | Rows | int
