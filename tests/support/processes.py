"""Real processes for tests, and waiting for what they do."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, what="", seconds=60):
    """Returns the condition's first true value. The limit is generous: no test measures speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.01)
    return value


class Process(subprocess.Popen):
    """A child in a process group of its own, with its output in a file."""

    def __init__(self, command, log_path, **options):
        self.log_path = log_path
        with log_path.open("ab") as log:
            super().__init__(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log or self.poll() is not None, f"{text!r} in the log")
        assert text in self.log, self.log
        return self

    def events(self, message):
        """The lines of its JSON log that have this message."""
        lines = self.log.split("\n")[:-1]
        return [json.loads(line) for line in lines if f'"message": "{message}"' in line]

    @contextmanager
    def frozen(self):
        self.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            yield
        finally:
            self.send_signal(signal.SIGCONT)

    def is_frozen(self):
        return bool(os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT))

    def end(self):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()
