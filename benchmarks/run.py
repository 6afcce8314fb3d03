"""Run the benchmarks, or those named, each in a process of its own so that memory figures are its own."""

import os
import subprocess
import sys
from pathlib import Path

# These take up to 40 minutes each, so they run only when named.
LONG = ("soak", "hour", "sweep", "fewshot", "finetune", "accuracy", "questions", "captions", "absent")
HERE = Path(__file__).parent
scripts = {script.stem.removeprefix("bench_"): script for script in sorted(HERE.glob("bench_*.py"))}
if unknown := set(sys.argv[1:]) - scripts.keys():
    sys.exit(f"No benchmark called {unknown.pop()}; choose among {', '.join(scripts)}")
environment = os.environ | {"PYTHONPATH": str(HERE.parent / "tools")}
crashed = []
for name in sys.argv[1:] or [name for name in scripts if name not in LONG]:
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, scripts[name]], env=environment).returncode:
        crashed.append(name)
sys.exit(f"These did not finish: {', '.join(crashed)}" if crashed else 0)
