"""Runs pytest with pinprobe's plugin. Started as `python -I start_pytest.py ARGS...`."""

import os
import sys
import sysconfig


def main() -> int:
    # Last, so that it shadows nothing. xdist hands this process's sys.path and arguments to its workers.
    sys.path.append(os.path.dirname(os.path.abspath(__file__)))
    from pinprobe.events import EventLog

    try:
        import pytest
    except ImportError as error:
        EventLog(os.environ["PINPROBE_CASE_FOLDER"]).write("missing", reason=str(error))
        return 1
    os.environ.setdefault("PINPROBE_SITE_PACKAGES", sysconfig.get_path("platlib"))
    sys.argv[0:1] = ["pytest", "-p", "pinprobe.plugin"]
    return pytest.main()


if __name__ == "__main__":
    sys.exit(main())
