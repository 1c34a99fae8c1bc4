"""Pass the library's log to a node's."""

import logging
import time

from rclpy.node import Node

_PERIOD, _LINES = 5.0, 10  # a flood of bad messages gets this many different lines a period


class RosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger, self._said, self._since = node.get_logger(), set[str](), 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() - self._since > _PERIOD:
            self._said, self._since = set(), time.monotonic()
        text = record.getMessage()
        if text in self._said or len(self._said) == _LINES:
            return
        self._said.add(text)
        # rclpy ties each place in the code to one severity.
        if record.levelno >= logging.ERROR:
            self._logger.error(text)
        elif record.levelno >= logging.WARNING:
            self._logger.warning(text)
        else:
            self._logger.info(text)
