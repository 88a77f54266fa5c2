"""Where pip would have put CUPTI for this Python. probe-cpp/tracer/locate.cpp looks there."""

import os
import sys
import sysconfig


def show_packages_to_tracer() -> None:
    """A virtual environment may have its packages from the Python below it, so its own folder is only the default."""
    holding = (each for each in sys.path if each.endswith("-packages") and _may_hold_cupti(each))
    os.environ.setdefault("PINPROBE_SITE_PACKAGES", next(holding, sysconfig.get_path("platlib")))


def _may_hold_cupti(folder: str) -> bool:
    return any(os.path.isdir(os.path.join(folder, package)) for package in ("nvidia", "torch"))
