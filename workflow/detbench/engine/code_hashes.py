"""The hash of each step's code: our modules that it imports, and the versions of the libraries that those import."""

import os
import platform
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from detbench.base.digests import value_sha256
from detbench.base.libraries import installation, installed_version, libraries_of_packages
from detbench.engine.hashes import FileHashes
from detbench.engine.plugin_code import plugin_code

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*from (detbench[\w.]*) import (\([^)]*\)|.*)|^\s*import (detbench[\w.]*)", re.MULTILINE)
_LIBRARY = re.compile(r"(?:^\s*from |^\s*import |\brequire\(\")(\w+)", re.MULTILINE)
_FOR_THE_TYPE_CHECKER = re.compile(r"^if TYPE_CHECKING:.*\n(?:(?: .*)?\n)*", re.MULTILINE)


@cache
def _source(module: str) -> str | None:
    base = os.path.join(PACKAGE, *module.split(".")[1:])
    files = filter(os.path.isfile, (f"{base}/__init__.py", f"{base}.py"))
    return next((Path(file).read_text("utf-8") for file in files), None)


@cache
def _what_runs(module: str) -> str:
    return _FOR_THE_TYPE_CHECKER.sub("", _source(module) or "")


@cache
def _imports(module: str) -> set[str]:
    found = {module.rpartition(".")[0] or module}
    for origin, names, whole in _IMPORT.findall(_what_runs(module)):
        found |= {origin or whole, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))}
    return {name for name in found if _source(name) is not None}


@cache
def _packages(module: str) -> set[str]:
    return set(_LIBRARY.findall(_what_runs(module))) - {"detbench"}


def modules_behind(*modules: str) -> set[str]:
    """These modules, and all of ours that they import."""
    seen: set[str] = set()
    waiting = set(modules)
    while waiting:
        seen |= waiting
        waiting = {name for module in waiting for name in _imports(module)} - seen
    return seen


@cache
def _source_sha256(module: str) -> str:
    return value_sha256(_source(module))


@cache
def _code(*modules: str) -> tuple[str, set[str]]:
    """The hash of all our code behind the modules, and the other packages that any of it imports."""
    ours = modules_behind(*modules)
    packages = {name for module in ours for name in _packages(module)}
    return value_sha256({module: _source_sha256(module) for module in ours}), packages


class CodeHashes:
    """`environment` is whatever else decides which libraries run, such as the files of conda environments."""

    def __init__(self, hashes: FileHashes, environment: str | None = None, with_libraries: bool = True) -> None:
        self._hashes = hashes
        self._environment = [platform.python_version(), environment]
        self._known: dict[tuple[str, ...], str] = {}
        self._libraries_of: Mapping[str, list[str]] = {}
        if with_libraries:  # listing them takes most of a second
            installed = installation()
            self._libraries_of = hashes.remembered("libraries", [installed], lambda: libraries_of_packages(installed))

    def of_trainer(self, module: str, library: str | None) -> object:
        """Its library's version, and a plug-in's own files. None of detbench's, so an upgrade trains nothing."""
        package = module.partition(".")[0]
        files = {} if package == "detbench" else plugin_code(package, self._libraries_of).files
        versions = sorted({installed_version(name) or "" for name in self._libraries_of.get(library or "", ())})
        return [library, versions, {name: self._hashes.of(path) for name, path in files.items()}]

    def of(self, *modules: str) -> str:
        """Modules that a step loads by name must be listed. One of a plug-in stands for its whole package."""
        if modules not in self._known:
            others = {module.partition(".")[0] for module in modules} - {"detbench"}
            plugins = [plugin_code(package, self._libraries_of) for package in sorted(others)]
            imported = {name for plugin in plugins for name in plugin.imports}
            ours = {name for name in {*modules, *imported} if name.startswith("detbench.") and _source(name)}
            own, packages = _code(*sorted(ours))
            packages = packages | {name.partition(".")[0] for name in imported} - {"detbench"}
            libraries = {name for package in packages for name in self._libraries_of.get(package, ())}
            files = [{name: self._hashes.of(path) for name, path in plugin.files.items()} for plugin in plugins]
            versions = {name: installed_version(name) for name in libraries}
            self._known[modules] = value_sha256([own, files, versions, self._environment])
        return self._known[modules]
