"""What the release 6658c36 offered and computed, which every later one is held to.

To record it again, put that commit's `src` on PYTHONPATH and run `python -m released` in tests/.
"""

from pathlib import Path

SURFACE = Path(__file__).with_name("surface.txt")
RESULTS = Path(__file__).with_name("results.json")
