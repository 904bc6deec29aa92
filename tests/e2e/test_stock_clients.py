"""Redis's own tools and libraries, with their default settings."""
import json
import subprocess
from pathlib import Path

import pytest
import redis

from harness import PATIENCE, encode
from wire import UPPER


@pytest.fixture(autouse=True)
def upper(daemon):
    daemon.start({"upper": UPPER})


def run(*argv, stdin=b""):
    done = subprocess.run(argv, input=stdin, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b""), done
    return done.stdout.decode()


def test_redis_cli(daemon):
    cli = ["redis-cli", "-s", daemon.socket]
    assert run(*cli, "CALL", "upper", "hello") == "HELLO\n"
    assert run(*cli, "-3", "CALL", "upper", "hello") == "HELLO\n"
    assert run(*cli, "-x", "CALL", "upper", stdin=b"a\nb") == "A\nB\n"
    assert run(*cli, stdin=b'call upper "a b"\nPING\n') == "A B\nPONG\n"
    assert run(*cli, "TASK", "0").startswith("NOTFOUND")


@pytest.mark.parametrize("stream", [
    encode("SUBMIT", "upper", "x") * 1000,
    b"\n".join([b'SUBMIT upper "a b"'] * 1000),
], ids=["resp", "typed"])
def test_redis_cli_pipe(daemon, stream):
    printed = run("redis-cli", "-s", daemon.socket, "--pipe", stdin=stream)
    assert "errors: 0, replies: 1000" in printed
    assert daemon.status("upper")["submitted"] == 1000


def test_redis_benchmark(daemon):
    printed = run("redis-benchmark", "-s", daemon.socket, "-n", "500", "-q", "CALL", "upper", "x")
    assert "requests per second" in printed and "WARN" not in printed
    assert daemon.status("upper")["succeeded"] == 500


def test_redis_py(daemon):
    with redis.Redis(unix_socket_path=str(daemon.socket)) as client:
        assert client.ping() and client.info()["loading"] == 0
        task_id = client.execute_command("SUBMIT", "upper", "hello", "UNIQUE", "k")
        assert client.execute_command("RESULT", task_id) == b"HELLO"
        with pytest.raises(redis.ResponseError, match="^CONFLICT"):
            client.execute_command("SUBMIT", "upper", "other", "UNIQUE", "k")
        for pipeline in client.pipeline(), client.pipeline(transaction=False):
            # Enough to fill the socket both ways before the client reads.
            payloads = [b"%04d" % number * 250 for number in range(1000)]
            for payload in payloads:
                pipeline.execute_command("CALL", "upper", payload)
            assert pipeline.execute() == payloads


@pytest.mark.parametrize("library", ["node-redis", "ioredis"])
def test_node(daemon, library):
    printed = run("node", Path(__file__).with_name("stock_clients.js"), library, daemon.socket)
    assert json.loads(printed) == {"result": "HELLO", "together": ["A", "B", "C"],
                                   "batch": ["A", "B", "C"], "error": "NOTFOUND", "quit": "OK"}
