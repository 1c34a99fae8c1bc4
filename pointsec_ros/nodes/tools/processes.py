"""Run a node as a process of its own, as the demo and the tests do."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.confinement import host_only


class NodeProcess:
    """Confined to this host, unless given another `environment`."""

    def __init__(
        self,
        name: str,
        namespace: str,
        parameters: Mapping[str, object],
        environment: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
    ) -> None:
        command = [*prefix, sys.executable, "-m", "pointsec_ros.nodes", name]
        command += ["--ros-args", "-r", f"__ns:={namespace}"]
        for key, value in parameters.items():
            command += ["-p", f"{key}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        self.name, self.log = name, list[str]()
        self._changed, self._ended = threading.Condition(), False
        self.process = subprocess.Popen(
            command, env=environment or host_only(os.environ), stderr=subprocess.PIPE, text=True
        )
        threading.Thread(target=self._read_log, daemon=True).start()

    def __enter__(self) -> "NodeProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()

    def wait_for(self, text: str = "ready", timeout: float = 300) -> None:
        """Until the log has the text. A first start compiles kernels, which takes a while."""

        def logged() -> bool:
            return any(text in line for line in self.log)

        with self._changed:
            self._changed.wait_for(lambda: logged() or self._ended, timeout)
            if not logged():
                raise PointSecError(f"{self.name} never said '{text}': {' '.join(self.log[-3:])}")

    def _read_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as lines:
            for line in lines:
                with self._changed:
                    self.log.append(line.strip())
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()
