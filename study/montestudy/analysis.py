"""The names that montestudy offers on behalf of montereport."""

from typing import Any

import montereport


def __getattr__(name: str) -> Any:
    if name not in montereport.__all__:
        raise AttributeError(name)
    return getattr(montereport, name)
