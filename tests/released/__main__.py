import json
import tempfile
from pathlib import Path

from released import RESULTS, SURFACE, runs, surface

with tempfile.TemporaryDirectory() as folder:
    SURFACE.write_text("\n".join(sorted(surface.facts(Path(folder)))) + "\n", encoding="utf-8")
    results = {name: runs.result(name, Path(folder)) for name in runs.RUNS}
lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items())
RESULTS.write_text(f'{{"machine": "{runs.machine()}",\n' + ",\n".join(lines) + "}\n")
