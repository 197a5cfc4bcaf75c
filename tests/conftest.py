import os
import shutil
import tempfile

import pytest
from hypothesis import HealthCheck, Phase, settings

# Before semc is imported, so that tests never touch the user's own cache.
_CACHE = tempfile.TemporaryDirectory(prefix="semc-tests-")
os.environ["SEMC_CACHE_DIR"] = _CACHE.name

# Triton reads this as it is imported, which torch may do for any test.
if not shutil.which("nvidia-smi"):
    os.environ["TRITON_INTERPRET"] = "1"

THOROUGH = bool(os.environ.get("SEMC_THOROUGH"))
settings.register_profile(
    "semc",
    derandomize=True,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # shrinking would compile hundreds of constraints
    deadline=None,
    max_examples=1000 if THOROUGH else 40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("semc")


def pytest_unconfigure(config):
    _CACHE.cleanup()


@pytest.fixture
def write(tmp_path):
    """Write a file under the test's folder. In its text, ` / ` separates lines."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace(" / ", "\n") + "\n")
        return path

    return write_file
