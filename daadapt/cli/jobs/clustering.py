"""Old names, until their last callers have moved."""

from collections.abc import Mapping
from typing import Any

from daadapt.cluster import settings
from daadapt.io.recordings import read_pool

read_input = read_pool


def method_from(options: Mapping[str, Any]) -> settings.Method:
    if "relevance" in options:
        return settings.method_from(settings.Bottleneck, options)
    return settings.method_from(settings.Ahc, options)
