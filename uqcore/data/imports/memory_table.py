"""Arrays in memory as a table: one matrix, and a column of text for each other field."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from uqcore.data.imports.numeric_table import ROWS_AT_ONCE, Batch, NumberTable
from uqcore.errors import UserError


class MemoryTable(NumberTable):
    """The matrix `name` has the columns `name[key]`. Rows count from 1, as in a file."""

    def __init__(
        self,
        name: str,
        values: NDArray[Any],
        keys: Sequence[str],
        texts: Mapping[str, Sequence[str]],
        class_names: Sequence[str] = (),
    ) -> None:
        # Images are searched for beside a table, and a name that is no path must not find one.
        are_files = all(map(os.path.isfile, texts.get("image", [""])))
        super().__init__(Path(os.curdir if are_files else os.devnull, name))
        self.title, self.class_names = "the Python input", class_names
        self.matrix = [f"{name}[{key}]" for key in keys]
        self.headings = [*texts, *self.matrix]
        self._name, self._values, self._texts = name, values, texts
        self._positions = {heading: k for k, heading in enumerate(self.matrix)}

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        for start in range(0, len(self._values), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            block = np.ascontiguousarray(self._values[rows].T, dtype=np.float64)
            cells = (
                self._texts[name][rows] if name in self._texts else block[self._positions[name]]
                for name in columns
            )
            yield start + 1 + np.arange(block.shape[1]), [pa.array(each) for each in cells]

    def refuse_cell(self, row: int, column: str, remedy: str) -> UserError:
        """Names the cell by its index, from 0."""
        index = row - 1, self._positions[column]
        return UserError(f"{self._name}{list(index)} is {self._values[index]}. {remedy}")
