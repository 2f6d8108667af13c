from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ._call import Value

Listener = Callable[[str, str], None]

def run(command: str, values: dict[str, Value], listener: Listener, /) -> str: ...

class Model:
    def open(self, values: dict[str, Value], listener: Listener, /) -> str: ...
    def find(self, pixels: NDArray[np.uint8], values: dict[str, Value], listener: Listener, /) -> str: ...
    def fill_masks(self, masks: NDArray[np.bool_], /) -> None: ...
