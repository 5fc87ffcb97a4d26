"""Run the benchmarks one after another: python run.py [NAME [its options]]

Run nothing else meanwhile. docs/benchmarks.md says what each needs.
"""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "fit",
    "quality",
    "accuracy",
    "intervals",
    "predict",
    "serving",
    "paths",
    "interfaces",
    "explain",
    "dependence",
    "textbook",
    "scale",
    "cluster",
)


def main():
    failed = []
    for name in sys.argv[1:2] or NAMES:
        print(f"\n## {name}\n", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        if subprocess.run([sys.executable, script, *sys.argv[2:]], check=False).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
