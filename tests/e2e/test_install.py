"""`make install`, and what it installs. The packages have their own tests, in tests/packages."""
import json
import re
import shutil

import pytest

from harness import BUILD, ROOT
from installed import (Service, check_library, clean_environment, do_main_job, doc_blocks, run,
                       skip_if_sanitized)

BUILT = ["executord", "executorctl", "libexecutor.so.0", "libexecutor.a"]


def make(*arguments, **options):
    """Never rebuilds the programs, which other tests are running."""
    skip_if_sanitized()
    return run("make", "-s", "-C", ROOT, f"BUILD={BUILD}", "LDCONFIG=:", *arguments,
               *(f"--assume-old={BUILD / name}" for name in BUILT), env=clean_environment(),
               **options)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def command_names():
    names = re.findall(r"^  ([a-z]+) ", run(BUILD / "executorctl", "--help").stdout, re.M)
    assert "submit" in names
    return names


def test_staging_keeps_the_config_and_uninstall_removes_the_rest(folder):
    stage = folder / "a stage"
    config = stage / "etc/executord/executord.yaml"
    config.parent.mkdir(parents=True)
    config.write_text("mine")
    make("install", f"DESTDIR={stage}", "PREFIX=/usr", umask=0o077)
    assert files_in(stage / "usr") >= {
        "bin/executord", "include/executor.hpp", "include/executor_plugin.h",
        "lib/sysusers.d/executord.conf", "share/bash-completion/completions/executorctl",
        "share/executord/prometheus-rules.yml", "share/executord/grafana-dashboard.json",
        "share/zsh/site-functions/_executorctl", "share/executord/executord.schema.json"}
    assert all(path.stat().st_mode & 0o004 for path in (stage / "usr").rglob("*"))
    assert "libdir=/usr/lib\n" in (stage / "usr/lib/pkgconfig/libexecutor.pc").read_text()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/usr")
    assert files_in(stage) == {"etc/executord/executord.yaml"}
    assert config.read_text() == "mine"


def test_a_prefix_that_a_unit_would_misread_is_refused(folder):
    done = make("uninstall", f"DESTDIR={folder}", "PREFIX=/opt/my tools", status=2)
    assert 'Cannot use "/opt/my tools' in done.stderr


def check_units(prefix):
    """Warnings count as errors. The units' own man pages are checked below."""
    verify = ["systemd-analyze", "verify", "--recursive-errors=no", "--man=no"]
    system, user = prefix / "lib/systemd/system", prefix / "share/systemd/user"
    run(*verify, *(system / f"executord{team}.{kind}" for team in ["", "@search"]
                   for kind in ["service", "socket"]))
    run(*verify, "--user", *user.iterdir(),
        env=clean_environment(HOME=str(prefix), XDG_RUNTIME_DIR=str(prefix)))
    for unit in [*system.glob("*.service"), *user.glob("*.service")]:
        text = unit.read_text()
        assert {"Type=notify", "KillMode=mixed", "OOMPolicy=continue"} <= set(text.splitlines())
        assert ("NoNewPrivileges=yes" in text) == (unit.parent == system)
        listened = re.findall("ListenStream=(.*)", unit.with_suffix(".socket").read_text())
        assert set(re.findall("_SOCKET=(.*)", text)) == set(listened)


def check_man_pages(man):
    def shown(page):
        done = run("man", "--warnings", "-l", man / page, env=clean_environment(MANWIDTH="80"))
        assert done.stderr == "" and not re.search(r"\]\(|```|\|---|@include", done.stdout)
        return done.stdout
    assert re.findall(r"usage: executorctl ([a-z]+)", shown("man1/executorctl.1")) \
        == command_names()
    assert "executor_submit_batch" in shown("man3/libexecutor.3")
    assert re.search(r"keep_alive\n +Default: 60s\n", shown("man5/executord.yaml.5"))
    assert "--check" in shown("man8/executord.8")


def test_the_installed_product_works_outside_the_checkout(folder):
    prefix = folder / "usr"
    make("install", f"PREFIX={prefix}")
    check_units(prefix)
    check_man_pages(prefix / "share/man")
    unit = (prefix / "lib/systemd/system/executord.service").read_text()
    service = Service(re.sub("=/(run|var)/", rf"={folder}/\1/", unit), folder / "log")
    do_main_job(service)
    assert (folder / "var/lib/executord/executord.db").exists()
    check_library(service, folder, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig",
                  LD_LIBRARY_PATH=f"{prefix}/lib")


def test_the_packages_agree_with_the_build():
    version = run(BUILD / "executord", "--version").stdout.split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"executord ({version}) ")
    needed = re.findall(r"^([a-z]\S*)", (ROOT / "scripts/packages/build.txt").read_text(), re.M)
    declared = re.findall(r"^ (\S+),$", (ROOT / "debian/control").read_text(), re.M)
    assert set(needed) - {"gcc", "libc6-dev", "make"} == set(declared)


@pytest.fixture(scope="module")
def schema():
    return json.loads(run(BUILD / "executord", "--schema").stdout)


def complaints(schema, text):
    # Here, since every test process would otherwise pay for loading them.
    import jsonschema
    import yaml
    return [error.message for error in
            jsonschema.Draft7Validator(schema).iter_errors(yaml.safe_load(text))]


def test_the_schema_takes_every_example_and_refuses_mistakes(schema, folder):
    import jsonschema
    jsonschema.Draft7Validator.check_schema(schema)
    examples = [path.read_text() for path in ROOT.glob("conf/*.yaml")]
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        examples += [block for block in doc_blocks(page, "yaml")
                     if re.search("^(executors|types|listen|alerts):", block, re.M)]
    assert len(examples) > 5
    examples.append("x-a: 1\nexecutors: {a: null, b: {retry.attempts: forever, core: N/2, "
                    "timeout: none, breaker: true, keep: 2 days, rate: 30 per minute}}")
    for text in examples:
        assert complaints(schema, text) == [], text
    for text in ["sockets: a", "executors: {a b: {}}", "resources: {db: 0}",
                 *(f"executors: {{a: {{{keys}}}}}" for keys in [
                     "mxa: 1", "max: 0", "timeout: 30", "timeout: '30'", "queue: unbounded",
                     "reject: drop", "retry: {tries: 1}", "command: {a: b}", "rate: 5"])]:
        assert complaints(schema, text), text
        (folder / "bad.yaml").write_text(f"socket: s\ndatabase: d\n{text}")
        run(BUILD / "executord", "-c", folder / "bad.yaml", "--check", status=1)


def test_the_schema_describes_the_keys_that_the_loader_knows(schema, folder):
    top, inner = schema["properties"], schema["definitions"]["executor"]["properties"]
    assert [key for keys in (top, inner) for key in keys if "description" not in keys[key]] == []

    def load(config, mode, status):
        (folder / "c.yaml").write_text(json.dumps(config))
        return run(BUILD / "executord", "-c", folder / "c.yaml", mode, status=status)
    printed = json.loads(load({"socket": "s", "database": "d", "executors": {
        "w": {"worker": ["x"]}, "h": {"http": "http://h.invalid/"}}}, "--print", 0).stdout)
    assert set(printed) - set(top) == {"cpus"}
    assert {key for each in printed["executors"].values() for key in each} - set(inner) \
        == {"handler"}
    everything = dict.fromkeys(top, "?") | {"executors": {"a": dict.fromkeys([*inner, "zzz"], "?")}}
    assert re.findall(r'unknown key "(.*?)"', load(everything, "--check", 1).stderr) == ["zzz"]


BASH = r"""
. /usr/share/bash-completion/bash_completion
. "$0/executorctl.bash"
for COMP_LINE; do
    eval "COMP_WORDS=($COMP_LINE)"
    [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE} COMPREPLY=()
    _executorctl executorctl
    echo "${COMPREPLY[*]}"
done
"""

# A real line editor on a terminal of its own, which types a tab and prints the line.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "PS1=; fpath=($0 \$fpath); autoload compinit; compinit -u -D
show() { print -r \"<<\$BUFFER>>\"; BUFFER= }; zle -N show; bindkey '^T' show; print SET''UP"
zpty -r shell line '*SETUP*'
for typed; do
    zpty -n -w shell "$typed"$'\t\024'
    zpty -r shell line '*<<executor*>>*'
    print -r -- ${${line##*<<}%%>>*}
done
"""


@pytest.fixture
def complete(daemon):
    daemon.start({"charges": {}, "checks": {}}, resources={"orders-db": 1})
    env = clean_environment(EXECUTORD_SOCKET=str(daemon.socket), HOME=str(daemon.folder))
    env["PATH"] = f"{BUILD}:{env['PATH']}"

    def check(shell, script, expected):
        done = run(shutil.which(shell), "-c", script, ROOT / "completion", *expected, env=env,
                   cwd=daemon.folder)
        assert dict(zip(expected, done.stdout.splitlines())) == expected
    return check


def test_bash_completes(complete):
    complete("bash", BASH, {
        "executorctl ": " ".join(command_names()),
        "executorctl -t 1s subm": "submit",
        "executorctl submit ": "charges checks",
        "executorctl submit charges ": "",
        "executorctl submit --de": "--delay --deadline",
        "executorctl ping --de": "",
        "executorctl limit ": "orders-db",
        "executorctl retry -e cha": "charges",
        "executorctl tasks --state f": "failed",
        "executorctl tune charges max=3 keep_a": "keep_alive=",
        "executorctl diff execu": "executord.yaml",
        "executorctl -s missing.sock pause ": "",
    })


def test_zsh_completes(complete):
    skip_if_sanitized()
    complete("zsh", ZSH, {
        "executorctl subm": "executorctl submit ",
        "executorctl submit cha": "executorctl submit charges ",
        "executorctl submit --uni": "executorctl submit --unique ",
        "executorctl tune charges keep_a": "executorctl tune charges keep_alive=",
        "executorctl diff execu": "executorctl diff executord.yaml ",
        "executord --sche": "executord --schema ",
    })
