"""Run one of PointSec's modules in another interpreter."""


def python_command(interpreter: str, module: str) -> list[str]:
    """As `-m` does, but nothing in the working directory is imported. Python 3.10 has no `-P`."""
    code = "import sys; sys.path = [*filter(None, sys.path)]; import runpy"
    return [interpreter, "-c", f"{code}; runpy.run_module({module!r}, run_name='__main__')"]
