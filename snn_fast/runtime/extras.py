"""Libraries that only some features need."""

from importlib import import_module
from typing import Any


def need(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {error.name}, which comes with snn_fast's '{extra}' extra; in a clone of"
            f' the project, run: pip install ".[{extra}]"'
        ) from None
