"""The process behind ``psllite`` and ``python -m psllite``."""

import atexit
import gc


def run() -> None:
    # Searching the imports for garbage, as they load and at exit, takes a sixth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from psllite.cli import main

    main(prog_name="psllite")


if __name__ == "__main__":
    run()
