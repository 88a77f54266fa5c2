"""pinprobe's pytest plugin, and the wheel's launcher. Importing it does nothing: `pinprobe pytest` loads the plugin.

PYTEST_DONT_REWRITE
"""
