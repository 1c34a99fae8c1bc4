"""`confine`."""

import os
import signal
from argparse import Namespace

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.confinement import host_only


def confine(options: Namespace) -> None:
    """Becomes the command, so that its signals and its status are the command's own."""
    command = list(options.arguments[options.arguments.index("confine") + 1 :])
    command = command[command[:1] == ["--"] :]
    if not command:
        raise PointSecError("give a command, as in: pointsec confine ros2 launch PACKAGE FILE")
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, host_only(os.environ))
    except OSError as error:
        raise PointSecError(f"cannot run {command[0]}: {error.strerror}") from None
