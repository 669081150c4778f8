"""examples/http_service.c, through a real HTTP client."""

import http.client
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager

import pytest
from conftest import built, check_metrics, run, until

LARGEST_BODY = 1 << 20
# With these a batch takes some seconds on a processor, which is the test's time to act.
SLOW = ("--rounds", "150000000", "backend=host size=1")


def scrambled(body, rounds, passes):
    def scramble(state):
        for _ in range(rounds):
            state = ((state ^ state >> 7) * 2654435761 + 1) % 2**32
        return state >> 24

    table = bytes(map(scramble, range(256)))
    for _ in range(passes):
        body = body.translate(table)
    return f"{sum(body)}\n"


class Service:
    def __init__(self, process):
        self.process = process
        self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())[1])

    def ask(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def await_gauge(self, name, value):
        line = rf'^sluice_{name}{{.*"normal"}} {value}$'
        until(lambda: re.search(line, self.ask("GET", "/metrics")[1], re.M))


@contextmanager
def serving(*arguments, status=0):
    command = [built("examples/http_service"), "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Service(process)
            process.terminate()
            assert process.wait(60) == status
        finally:
            process.kill()


@pytest.mark.parametrize("kind", ["ring", "lease"])
def test_many_clients_get_their_own_answers(kind):
    bodies = [bytes(range(n % 200, 256)) * n for n in range(1, 120)] + [b"\7" * LARGEST_BODY]
    with serving("--rounds", "3", "--wait-ms", "20000", f"kind={kind} size=2") as service, ThreadPoolExecutor(
        24
    ) as clients:
        batches = clients.map(lambda body: service.ask("POST", "/batch", body), bodies)
        urgent = clients.map(lambda body: service.ask("POST", "/urgent", body), bodies)
        assert list(batches) == [(200, scrambled(body, 3, 8)) for body in bodies]
        assert list(urgent) == [(200, scrambled(body, 1, 1)) for body in bodies]
        check_metrics(service.ask("GET", "/metrics")[1])


def test_bad_requests_are_refused_and_it_goes_on():
    with serving() as service:
        assert service.ask("GET", "/")[0] == 404
        assert service.ask("GET", "/batch")[0] == service.ask("POST", "/metrics")[0] == 405
        assert service.ask("POST", "/batch")[0] == 400
        for length in (LARGEST_BODY + 1, 4 * LARGEST_BODY):
            assert service.ask("POST", "/batch", bytes(length))[0] == 413
        asking = {"Content-Length": str(LARGEST_BODY + 1), "Expect": "100-continue"}
        for headers in (asking, {"Content-Length": str(5 * LARGEST_BODY)}):
            assert service.ask("POST", "/batch", headers=headers)[0] == 413
        assert service.ask("POST", "/urgent", iter([bytes(LARGEST_BODY), b"x"]))[0] == 413
        assert service.ask("POST", "/urgent", iter([b"a", b"b"])) == (200, scrambled(b"ab", 1, 1))


def test_busy_pool_gives_503_while_urgent_requests_pass():
    with serving("--wait-ms", "10", *SLOW) as service, ThreadPoolExecutor(1) as clients:
        batch = clients.submit(service.ask, "POST", "/batch", b"x")
        service.await_gauge("streams_leased", 1)
        status, text = service.ask("POST", "/batch", b"x")
        assert status == 503 and "could not give" in text
        assert service.ask("POST", "/urgent", b"x")[0] == 200 and not batch.done()


def test_sigterm_lets_running_requests_end_and_turns_waiting_ones_away():
    with serving("--wait-ms", "60000", *SLOW) as service, ThreadPoolExecutor(2) as clients:
        running = clients.submit(service.ask, "POST", "/batch", b"x")
        service.await_gauge("streams_leased", 1)
        waiting = clients.submit(service.ask, "POST", "/batch", b"x")
        service.await_gauge("acquires_waiting", 1)
        service.process.terminate()
        assert (waiting.result()[0], running.result()[0]) == (503, 200)
        assert service.process.wait(60) == 0


def test_second_signal_ends_it_at_once():
    with serving("--wait-ms", "60000", *SLOW, status=-signal.SIGTERM) as service, ThreadPoolExecutor(
        2
    ) as clients:
        answers = [clients.submit(service.ask, "POST", "/batch", bytes(1000)) for _ in range(2)]
        service.await_gauge("acquires_waiting", 1)
        service.process.terminate()
        assert next(as_completed(answers)).result()[0] == 503
        service.process.terminate()


def test_bad_arguments_and_a_taken_port_are_failures():
    program = built("examples/http_service")
    assert "usage" in run(program, "--help").stdout
    assert "usage" in run(program, "--port", "70000", status=2).stderr
    assert "did you mean" in run(program, "szie=1", status=1).stderr
    with serving() as service:
        assert "bind" in run(program, "--port", str(service.port), status=1).stderr
