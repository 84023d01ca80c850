"""Python imports this at its start, from PYTHONPATH. It must parse in any version."""
import os
import sys


def _install_hooks():
    # The shim has reached a real Python.
    os.environ.pop("SANDPORCH_SHIM", None)
    if sys.version_info < (3, 7):
        return
    import sandporch_exits
    import sandporch_log
    import sandporch_pytest
    import sandporch_unittest

    sandporch_log.after_import("_pytest.config", sandporch_pytest.install)
    if not sandporch_log.is_nested():
        sandporch_log.after_import("unittest", sandporch_unittest.install)
        sandporch_exits.install()
    if any(file.endswith(".py") for file in sandporch_log.SETTINGS["coverageOf"]):
        import sandporch_coverage

        sandporch_coverage.install()


def _import_displaced_module():
    """The installation or the project may have a sitecustomize of its own."""
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


try:
    _install_hooks()
except Exception:
    # A hook's own fault must never fail the project's check.
    pass
_import_displaced_module()
