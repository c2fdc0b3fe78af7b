"""A worker that does as each task says."""

import os
import signal
import time

from trajcache.errors import TrajcacheError
from trajcache.workers import serve


class Toy:
    def start(self, setup):
        print("libraries print to stdout")
        return None if setup.get("retire") else {"pid": os.getpid()}

    def handle(self, task, progress):
        if "signal" in task:
            os.kill(os.getpid(), getattr(signal, task["signal"]))
        if "exit" in task:
            os._exit(task["exit"])
        if "refuse" in task:
            raise TrajcacheError(task["refuse"])
        for _ in range(task.get("beats", 0)):
            time.sleep(task.get("pause", 0))
            progress(1)
        return {"pid": os.getpid(), "echo": task.get("echo")}


if __name__ == "__main__":
    serve(Toy())
