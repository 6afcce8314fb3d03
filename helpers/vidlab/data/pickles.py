"""Reading a pickle of plain data without running anything that it names."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from vidlab.errors import DataError
from vidlab.storage import MAX_TEXT_BYTES


class _Number:
    """Stands in for a NumPy dtype, and accepts only those of plain numbers and text."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufUS":
            raise pickle.UnpicklingError(f"it holds NumPy values of type {code!r}")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _values(data: bytes | str, kind: _Number, *_: object) -> list:
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind.dtype).tolist()


class _Array(list):
    """Stands in for a NumPy array, as a flat list."""

    def __setstate__(self, state: tuple) -> None:
        self[:] = _values(state[-1], state[-3])


STAND_INS: dict[str, Any] = {
    "numpy.dtype": _Number,
    "numpy.ndarray": None,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.multiarray.scalar": lambda kind, data: _values(data, kind)[0],
    "numpy.core.numeric._frombuffer": _values,
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    "collections.OrderedDict": lambda *items: dict(*items),
}


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (wanted := f"{module}.{name}".replace("._core.", ".core.")) not in STAND_INS:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return STAND_INS[wanted]


def read_pickle(path: Path) -> Any:
    """Dictionaries, lists, text and numbers. NumPy's numbers become Python's, and its arrays lists."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise DataError(f"larger than the limit of {MAX_TEXT_BYTES >> 20} MB")
        return _DataOnly(io.BytesIO(path.read_bytes()), encoding="latin1").load()
    except Exception as error:  # a damaged pickle can raise almost anything
        raise DataError(f"{path}: not read as plain data: {getattr(error, 'strerror', error)}") from error
