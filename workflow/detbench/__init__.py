"""An object-detection benchmark that times and scores the same artifact.

>>> import detbench
>>> results = detbench.run("bench.yaml", directory="out")  # doctest: +SKIP
>>> results.comparison[["model", "map", "total_ms"]]  # doctest: +SKIP
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detbench.api.auditing import audit
    from detbench.api.loading import Results, load
    from detbench.api.running import RunFailed, run
    from detbench.api.scoring import score
    from detbench.api.validating import val
    from detbench.base.errors import UserError
    from detbench.config.builtin import SNAKEFILE

# Each is imported on first use, since pandas alone takes longer than all of a small command.
_MODULES = {
    "SNAKEFILE": "config.builtin",
    "Results": "api.loading",
    "RunFailed": "api.running",
    "UserError": "base.errors",
    "audit": "api.auditing",
    "load": "api.loading",
    "run": "api.running",
    "score": "api.scoring",
    "val": "api.validating",
}
__all__ = ["SNAKEFILE", "Results", "RunFailed", "UserError", "audit", "load", "run", "score", "val"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("detbench")
    if name not in _MODULES:
        raise AttributeError(f"module 'detbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"detbench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
