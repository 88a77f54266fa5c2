"""Wraps a hook that runs for every test. pluggy's newer kind of wrapper costs a third of what the older kind does."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

import pytest

Wrapper = TypeVar("Wrapper", bound=Callable[..., Generator[None, Any, Any]])


def wrap_outermost(wrapper: Wrapper) -> Wrapper:
    """`wrapper` is of the newer kind: its `yield` gives the hook's result, and it returns that same result."""
    # pluggy before 1.2, which pytest 7 allows, has only the older kind.
    with contextlib.suppress(TypeError):
        return pytest.hookimpl(wrapper=True, tryfirst=True)(wrapper)

    def older_kind(*arguments: object) -> Generator[None, Any, None]:
        with contextlib.closing(wrapper(*arguments)) as steps, contextlib.suppress(StopIteration):
            next(steps)
            outcome = yield
            if outcome.excinfo is None:
                steps.send(outcome.get_result())

    # pluggy passes a hook the arguments that it names.
    vars(older_kind)["__signature__"] = inspect.signature(wrapper)
    return cast(Wrapper, pytest.hookimpl(hookwrapper=True, tryfirst=True)(older_kind))
