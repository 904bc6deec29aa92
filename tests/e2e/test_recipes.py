"""The programs in docs/recipes.md, run from the page's text."""
import os
import re
import subprocess
import sys

import pytest

from harness import PATIENCE, ROOT
from wire import UPPER

RECIPES = re.findall(r"^## (\S+)\n\n```(\w+)\n(.*?)^```", (ROOT / "docs/recipes.md").read_text(),
                     re.M | re.S)
INTERPRETERS = {"sh": ["sh", "-c"], "python": [sys.executable, "-c"],
                "js": ["node", "--input-type=module", "-e"]}


def test_every_client_has_a_recipe():
    assert [name for name, *_ in RECIPES] == ["redis-cli", "redis-py", "node-redis", "ioredis"]


@pytest.mark.parametrize("language, program", [pytest.param(*r[1:], id=r[0]) for r in RECIPES])
def test_a_recipe_submits_under_a_key_and_reports_a_refusal(daemon, language, program):
    def run(text):
        return subprocess.run([*INTERPRETERS[language], text], cwd=ROOT, text=True,
                              env={**os.environ, "EXECUTORD_SOCKET": str(daemon.socket)},
                              capture_output=True, timeout=PATIENCE)
    daemon.start({"upper": UPPER})
    done = run(program)
    task_id = daemon("SUBMIT", "upper", "order 17", "UNIQUE", "order-17")
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{task_id}\nORDER 17\n", "")
    refused = run(program.replace("order 17", "another order"))
    assert (refused.returncode, refused.stdout) == (1, "") and "CONFLICT" in refused.stderr
