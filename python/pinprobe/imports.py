"""--verify-import: whether a module's files are those that an installed distribution lists."""

from __future__ import annotations

import csv
import importlib
import json
import os
import site
import sys
import sysconfig
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution


def verify(name: str) -> dict[str, object]:
    """Returns the fields of an `import` event."""
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        return {"verified": False, "error": f"{type(error).__name__}: {error}"}
    from importlib import metadata

    stem = name.replace(".", "/")
    providers = [(each, _list_files(each, stem)) for each in metadata.distributions() if _is_installed(each)]
    providers = [(each, files) for each, files in providers if files]
    origins = _list_origins(name, module)
    owners = [next((each for each, files in providers if _lists(files, origin)), None) for origin in origins]
    if origins and owners[0] and all(owners):
        return dict(_describe(owners[0]), verified=True, origin=origins[0], installed=origins[0])

    origin = origins[owners.index(None)] if origins else "no file"
    if providers:
        distribution, files = providers[0]
        return dict(_describe(distribution), verified=False, origin=origin, installed=min(files, key=_rank))
    for distribution in metadata.distributions():
        if _is_editable_of(distribution, origin):
            place = str(distribution.locate_file(""))
            return dict(_describe(distribution), verified=False, origin=origin, installed=place, editable=True)
    return {"verified": False, "origin": origin, "installed": sysconfig.get_path("purelib")}


def _list_origins(name: str, module: ModuleType) -> list[str]:
    """Its own file. A namespace package has none, and stands for the modules loaded from it, else for its folders."""
    own = getattr(module, "__file__", None)
    if own:
        return [os.path.realpath(own)]
    inner = [each for key, each in list(sys.modules.items()) if key.startswith(name + ".")]
    files = [vars(each).get("__file__") for each in inner if hasattr(each, "__dict__")]
    return [os.path.realpath(path) for path in [each for each in files if each] or getattr(module, "__path__", [])]


def _is_installed(distribution: Distribution) -> bool:
    """A checkout's own `.egg-info` looks like a distribution too, but has no RECORD and is in no site folder."""
    if distribution.read_text("RECORD") is not None:
        return True
    return _normal(str(distribution.locate_file(""))) in [_normal(each) for each in site.getsitepackages()]


def _list_files(distribution: Distribution, stem: str) -> list[str]:
    """The real paths of its files that make up the module `stem`."""
    record = distribution.read_text("RECORD")
    if record is None:
        # Linux distributions strip the list of files.
        if stem.split("/")[0] not in (distribution.read_text("top_level.txt") or "").split():
            return []
        paths = [stem + "/", stem + ".py"]
    else:
        rows = csv.reader(line for line in record.splitlines() if stem in line.replace("\\", "/"))
        paths = [row[0].replace("\\", "/") for row in rows]
        paths = [path for path in paths if path.startswith((stem + "/", stem + ".")) and "-info/" not in path]
    return [os.path.realpath(str(distribution.locate_file(path))) for path in paths]


def _lists(files: list[str], origin: str) -> bool:
    origin = os.path.normcase(origin)
    files = [os.path.normcase(path) for path in files]
    if os.path.isdir(origin):
        return any(_is_within(path, origin) for path in files)
    return origin in files or (len(files) <= 2 and any(_is_within(origin, path) for path in files))


def _is_editable_of(distribution: Distribution, origin: str) -> bool:
    from urllib.parse import urlparse
    from urllib.request import url2pathname

    try:
        source = json.loads(distribution.read_text("direct_url.json") or "{}")
        folder = url2pathname(urlparse(source["url"]).path)
        return bool(source["dir_info"]["editable"]) and _is_within(_normal(origin), _normal(folder))
    except (ValueError, KeyError, TypeError):
        return False


def _describe(distribution: Distribution) -> dict[str, object]:
    return {"distribution": distribution.metadata["Name"], "version": distribution.version}


def _rank(path: str) -> tuple[bool, int]:
    return (not path.endswith("__init__.py"), len(path))


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


def _normal(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))
