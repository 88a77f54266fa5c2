"""Runs pytest with pinprobe's plugin. Started as `python -I start_pytest.py ARGS...`."""

import os
import sys
import sysconfig


def main():
    # Last, so that it shadows nothing. xdist hands this process's sys.path and arguments to its workers.
    sys.path.append(os.path.dirname(os.path.abspath(__file__)))
    import pinprobe_events

    try:
        import pytest
    except ImportError as error:
        pinprobe_events.write("missing", reason=str(error))
        return 1
    os.environ.setdefault("PINPROBE_SITE_PACKAGES", sysconfig.get_path("platlib"))
    sys.argv[0:1] = ["pytest", "-p", "pinprobe_pytest"]
    return pytest.main()


if __name__ == "__main__":
    sys.exit(main())
