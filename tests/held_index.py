"""`python -m tests.held_index FILE serve ...` is `panel serve`, but it indexes only as far as FILE allows.

FILE holds a number of steps. Without it, a fast machine finishes before a browser has shown the progress.
"""

import sys
import time
from pathlib import Path

from panel.command import main

from jetlens import queries as q

if __name__ == "__main__":
    allowed, precompute = Path(sys.argv.pop(1)), q.precompute

    def held(store, on_progress):
        def report(done, total):
            on_progress(done, total)
            while done >= int(allowed.read_text() or 0):  # it is empty while it is being written
                time.sleep(0.05)

        precompute(store, report)

    q.precompute = held
    main()
