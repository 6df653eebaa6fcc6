"""The ``snn-fast`` command. Nothing heavy is imported until the arguments are known to be good."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .arguments import Options, make_parser


def say(text: object) -> None:
    """Everything but the result goes to standard error."""
    print(text, file=sys.stderr)


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"snn-fast: warning: {one_line(message)}")


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments, Options())
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            from . import commands

            getattr(commands, options.command)(options)
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        say(f"snn-fast: error: {one_line(error) or type(error).__name__}")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
