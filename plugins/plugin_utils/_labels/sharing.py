"""Hold one copy of data that thousands of Nodes or pods have alike."""

import json
from functools import lru_cache
from typing import Any

_parsed = lru_cache(maxsize=4096)(json.loads)


def shared(data: object) -> Any:
    """Return equal data, which must not be changed."""
    return _parsed(json.dumps(data))
