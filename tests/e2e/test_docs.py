"""The manual's examples and links, taken from the pages' own text."""
import os
import re
import shlex
import subprocess

import pytest

from harness import BUILD, PATIENCE, ROOT
from wire import UPPER

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
SHELLS = "sh", "bash", "shell", "console"
NO_DAEMON = 69


def blocks(*languages):
    """Each as its place, such as docs/cli.md:3, its language and its text."""
    for page in PAGES:
        text = page.read_text()
        for block in FENCED.finditer(text):
            if block[1] in languages:
                line = text.count("\n", 0, block.start()) + 1
                yield f"{page.relative_to(ROOT)}:{line}", block[1], block[2]


def run(*command, folder, **variables):
    return subprocess.run(command, cwd=folder, env={**os.environ, **variables}, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE * 4)


def test_every_config_passes_the_check(folder):
    configs = [(place, text) for place, _, text in blocks("yaml")]
    assert len(configs) > 10
    (folder / "supplied").write_text("NAME=value\n")
    for place, text in configs:
        variables = re.findall(r"(?:\$\{|\{env: )(\w+)", text)
        (folder / "example.yaml").write_text(
            re.sub(r"\b((?:env_)?file: )[\w./-]+", r"\1supplied", text))
        done = run(BUILD / "executord", "-c", "example.yaml", "--check", folder=folder,
                   **dict.fromkeys(variables, "value"))
        assert done.returncode == 0, f"{place}: {done.stderr}"


def sanitizer_flags():
    """Those of the build under test."""
    library = (BUILD / "libexecutor.a").read_bytes()
    marks = {"address": b"__asan_", "undefined": b"__ubsan_", "thread": b"__tsan_"}
    return [f"-fsanitize={name}" for name, mark in marks.items() if mark in library]


@pytest.mark.parametrize("language, source", [
    pytest.param(language, text, id=place)
    for place, language, text in blocks("c", "cpp") if "int main(" in text])
def test_a_whole_program_compiles_and_runs(daemon, folder, language, source):
    (folder / f"example.{language}").write_text(source)
    compiler = {"c": ["cc", "-std=c11"], "cpp": ["c++", "-std=c++17"]}[language]
    built = run(*compiler, "-Wall", "-Wextra", "-Werror", *sanitizer_flags(), f"-I{ROOT}/client",
                f"example.{language}", BUILD / "libexecutor.a", "-pthread", folder=folder)
    assert built.returncode == 0, built.stderr
    daemon.start({"upper": UPPER, "search-fanout": {"type": "io"}})
    done = run(folder / "a.out", folder=folder, EXECUTORD_SOCKET=str(daemon.socket))
    assert (done.returncode, done.stderr) == (0, "") and done.stdout


def cli_calls(script):
    """The arguments of each executorctl in a shell script."""
    script = re.sub(r"(^|\s)#.*", "", script.replace("\\\n", " "), flags=re.M)
    arguments = r"""((?:'[^'\n]*'|"[^"\n]*"|[^'"|;&<>)\n])*)"""
    return map(shlex.split, re.findall(rf"\bexecutorctl +{arguments}", script))


def test_the_cli_accepts_every_command_line(folder):
    """Each gets as far as connecting. The last -s wins, so none can reach a real daemon."""
    calls = [(place, call) for place, _, text in blocks(*SHELLS) for call in cli_calls(text)]
    calls += [(place, call) for place, _, text in blocks("")
              for call in cli_calls("\n".join(re.findall(r"^\$ (.*)", text, re.M)))]
    assert len(calls) > 20
    for place, call in calls:
        for name in filter(re.compile(r"\w[\w-]*\.[a-z]+").fullmatch, call):
            (folder / name).write_text("executors: {}\n")
        done = run(BUILD / "executorctl", *call, "-s", "absent.sock", folder=folder,
                   EXECUTORD_SOCKET="absent.sock")
        if call[:1] == ["migrate"]:  # It asks no daemon, and gets as far as the config.
            assert "set it to a postgresql:// URL" in done.stderr, f"{place}: {call}"
            continue
        assert done.returncode in (0, NO_DAEMON), f"{place}: {call}: {done.stderr}"


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose_of(page), re.M)}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_every_relative_link_leads_somewhere():
    links = [(page, link) for page in PAGES
             for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose_of(page))]
    assert len(links) > 20
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []
