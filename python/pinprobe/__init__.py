"""pinprobe's pytest plugin. Importing it does nothing: `pinprobe pytest` loads it.

PYTEST_DONT_REWRITE
"""
