"""The program of the process that runs HiGHS. It imports nothing of psllite's, to start sooner.

It answers the pickled requests on its input, and ends at once when that is closed.
"""

import os
import pickle
import signal
import sys
import threading
from queue import SimpleQueue
from typing import IO, Any


def _answer(request: dict[str, Any] | None, replies: IO[bytes]) -> None:
    reply: Any = None
    try:
        import numpy as np
        from scipy.optimize import Bounds, LinearConstraint, milp
        from scipy.sparse import csc_array

        if request is not None:
            costs, limits = request["costs"], request["limits"]
            matrix = csc_array(request["entries"], shape=(len(limits[0]), len(costs)))
            found = milp(
                costs,
                integrality=np.arange(len(costs)) < request["integers"],
                bounds=Bounds(*request["bounds"]),
                constraints=LinearConstraint(matrix, *limits) if len(limits[0]) else None,
                options=request["options"],
            )
            reply = dict(found)
    except Exception as error:  # the parent reports it
        reply = f"{type(error).__name__}: {error}"
    pickle.dump(reply, replies)
    replies.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # HiGHS prints at times, whatever its options
    requests: SimpleQueue[dict[str, Any] | None] = SimpleQueue()

    def serve() -> None:
        while True:
            _answer(requests.get(), replies)

    requests.put(None)
    threading.Thread(target=serve, daemon=True).start()
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
