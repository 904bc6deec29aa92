"""Libraries that change what the C library does for a daemon."""
import os
import subprocess
from pathlib import Path


def preloading(name, folder):
    """Builds NAME.c, and returns an environment that preloads it."""
    library = folder / f"{name}.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                    Path(__file__).with_name(f"{name}.c")], check=True)
    return {**os.environ, "LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
