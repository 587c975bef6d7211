"""Takes in arrays that are already on the GPU."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from samedist.core.arrays import DeviceArray, on_gpu
from samedist.core.device import Device
from samedist.core.errors import InputError
from samedist.read.table import Stack


@dataclass(frozen=True)
class Intake:
    """A taker of GPU arrays, for the caller's thread, whose stream may still be filling them."""

    open_device: Callable[[], Device]
    keep_on_gpu: bool = False
    has_large_integers: bool = False  # the original does, so columns must not be joined as floats

    def adopt(self, array: Any) -> DeviceArray:
        array = array.detach() if hasattr(array, "detach") else array
        if str(getattr(array, "dtype", "")).endswith("bfloat16"):  # which float32 holds exactly
            array = array.float() if hasattr(array, "float") else array.astype(np.float32)
        view = self.open_device().adopt(array)
        if view.dtype.kind not in "fiub":
            raise InputError(f"An array on the GPU must hold real numbers, not {view.dtype}.")
        return view

    def take(self, value: Any) -> Any:
        """Return `value` with its GPU arrays viewed by CuPy or copied to the host."""
        if on_gpu(value):
            return self.adopt(value) if self.keep_on_gpu else self._to_host(value)
        if not isinstance(value, Mapping) or not any(map(on_gpu, value.values())):
            return value
        shapes = {tuple(column.shape) if on_gpu(column) else () for column in value.values()}
        can_join = self.keep_on_gpu and not self.has_large_integers
        if not can_join or len(shapes) > 1 or len(shape := shapes.pop()) != 1:
            return {name: self._to_host(column) for name, column in value.items()}
        columns = [self.adopt(column) for column in value.values()]
        is_float32 = tuple(column.dtype == np.float32 for column in columns)
        joined = self.open_device().empty(
            (1, len(columns), *shape), np.float32 if all(is_float32) else np.float64
        )
        for j, column in enumerate(columns):
            joined[0, j] = column
        self.open_device().synchronize()  # our streams do not wait for the caller's
        names = [str(name) for name in value]
        return Stack(joined.transpose(0, 2, 1), names, many=False, is_float32=is_float32)

    def _to_host(self, value: Any) -> Any:
        return self.open_device().download(self.adopt(value)) if on_gpu(value) else value
