"""Hashes of a module and a transform, which have no file to hash.

They are the same in any process and on any device, so they can key cached embeddings.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

_CONSTANTS = (bool, int, float, str, slice, torch.dtype)


def hash_of_tensors(tensors: Iterable[torch.Tensor]) -> str:
    """The SHA-256 of their shapes and values. Floats count as float32, as they are run."""
    digest = hashlib.sha256()
    for tensor in tensors:
        dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
        digest.update(repr(tuple(tensor.shape)).encode())
        digest.update(tensor.detach().to("cpu", dtype).numpy().tobytes())
    return digest.hexdigest()


def hash_of_computation(module: nn.Module, images: torch.Tensor) -> str:
    """The hash of the torch calls in a forward pass, which tells apart code with equal weights.

    Hashing the output would not do: its last digits differ from machine to machine.
    """
    with _CallRecorder(images) as recorder:
        output = module(images)
    calls = [*recorder.calls, recorder.describe(output)]
    return hashlib.sha256(repr(calls).encode()).hexdigest()


class _CallRecorder(TorchFunctionMode):
    """Lists each torch call with its arguments. A tensor is named by the call that made it."""

    def __init__(self, images: torch.Tensor) -> None:
        super().__init__()
        self.calls: list[object] = []
        self._names = WeakIdKeyDictionary()
        self._names[images] = "images"

    def __torch_function__(
        self, function: Callable[..., Any], _: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        arguments = self.describe([args, kwargs or {}])
        result = function(*args, **(kwargs or {}))
        results = result if isinstance(result, tuple | list) else [result]
        tensors = [each for each in results if isinstance(each, torch.Tensor)]
        if tensors or function.__name__ == "__setitem__":
            self.calls.append((function.__name__, arguments))
        for index, tensor in enumerate(tensors):
            self._names[tensor] = f"{len(self.calls)}.{index}"
        return result

    def describe(self, value: object) -> object:
        if isinstance(value, torch.Tensor):
            if value not in self._names:  # A weight, or a constant that the state dict lacks.
                self._names[value] = hash_of_tensors([value])
            return self._names[value]
        if isinstance(value, Mapping):
            return {key: self.describe(each) for key, each in value.items()}
        if isinstance(value, tuple | list):
            return [self.describe(each) for each in value]
        return repr(value) if isinstance(value, _CONSTANTS) else None
