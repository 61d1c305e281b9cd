"""examples/ray_data.py on a local Ray, in a process of its own."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Ray leaves a folder of its name in the temporary folder, which could pass for a namespace package.
HAS_RAY = getattr(importlib.util.find_spec("ray"), "origin", None) is not None
PROGRAM = """
import json, ray
from constrained import Sampler
from constrained.extraction import ExtractionTask
from ray_data import PERSON, extract_all
from support.toy_models import Answerer

ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
model = Answerer({f"<{age}>": json.dumps({"name": "Ada", "age": age}) for age in range(20)})
task = ExtractionTask(PERSON, model=model, sampler=Sampler(top_k=1))
print("ROWS", json.dumps(extract_all(task, ["", *(f"<{age}>" for age in range(20))])))
"""


@pytest.mark.skipif(not HAS_RAY, reason="needs ray[data]")
def test_a_task_runs_under_map_batches(tmp_path):
    # Without this file Ray asks the cloud providers' metadata servers where it runs, usage stats or not.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    paths = [ROOT / "examples", ROOT / "tests", *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only, on any system.
    }
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout.partition("ROWS")[2].splitlines()[0])
    assert sorted((row["text"], row["value"], row["error"]) for row in rows) == sorted(
        [("", "", "the text is empty")]
        + [(f"<{age}>", f'{{"name": "Ada", "age": {age}}}', "") for age in range(20)]
    )
