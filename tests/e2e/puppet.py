"""A handler, `puppet.py command|worker SOCKET`, that does what a test's Gate tells it to."""
import marshal
import os
import socket
import sys


def obey(task_id, number, budget_ms, payload):
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(sys.argv[2])
        orders = line.makefile("rb")
        line.sendall(marshal.dumps((task_id, number, budget_ms, payload, os.getpid())))
        while True:
            verb, argument = marshal.load(orders)
            if verb != "RUN":
                return verb, argument
            import subprocess
            done = subprocess.run(argument, capture_output=True, text=True)
            line.sendall(marshal.dumps((done.returncode, done.stdout, done.stderr)))


def command():
    names = ("EXECUTOR_TASK_ID", "EXECUTOR_ATTEMPT", "EXECUTOR_BUDGET_MS")
    verb, output = obey(*(int(os.environ[name]) for name in names), sys.stdin.buffer.read())
    (sys.stdout if verb == "OK" else sys.stderr).buffer.write(output)
    sys.exit({"OK": 0, "RETRY": 1, "FAIL": 65}[verb])


def worker():
    tasks, answers = open(3, "rb"), open(4, "wb")
    answers.write(b"READY\n")
    answers.flush()
    for header in tasks:
        *task, size = map(int, header.split()[1:])
        verb, output = obey(*task, tasks.read(size))
        answers.write(b"%s %d\n%s" % (verb.encode(), len(output), output))
        answers.flush()


{"command": command, "worker": worker}[sys.argv[1]]()
