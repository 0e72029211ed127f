"""Arrays in, numbers out. Nothing here knows of labels, files or thresholds."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
