"""A server that a test starts, kills and starts again on one port."""

import socket
import subprocess
from pathlib import Path

from .waiting import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Served:
    """A subclass gives `start`, which calls `launch`."""

    def __init__(self, name, folder):
        self.name, self.folder, self.port, self.process = name, Path(folder), free_port(), None
        self.log = self.folder / f"{name}-{self.port}.log"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def launch(self, command, answers, **options):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)

        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return answers()

        eventually(ready, f"{self.name} to start", 240)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
