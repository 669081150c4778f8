"""examples/http_service.c, through a real HTTP client."""

import http.client
import json
import os
import re
import resource
import signal
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager

import pytest
from conftest import built, check_metrics, run, until

LARGEST_BODY = 1 << 20
# With these a batch takes some seconds on a processor, which is the test's time to act.
SLOW = ("--rounds", "150000000", "backend=host size=1")
# With these it does not end, so the test kills the server.
ENDLESS = ("--wait-ms", "600000", "--rounds", "2000000000")
# With so few, the server has room for about 100 connections.
FEW_DESCRIPTORS = 128
# Shorter than the 30 seconds after which the server closes a silent connection in any case.
PATIENCE = 20


def scrambled(body, rounds, passes):
    def scramble(state):
        for _ in range(rounds):
            state = ((state ^ state >> 7) * 2654435761 + 1) % 2**32
        return state >> 24

    table = bytes(map(scramble, range(256)))
    for _ in range(passes):
        body = body.translate(table)
    return f"{sum(body)}\n"


def post(path, body):
    return f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def answer_to(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return response.status, response.read().decode()


def reset(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


class Service:
    def __init__(self, process):
        self.process = process
        self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
        self.own_descriptors = self.descriptors()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def await_connections(self, count):
        until(lambda: self.descriptors() - self.own_descriptors == count)

    def send(self, data):
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        client.sendall(data)
        return client

    @contextmanager
    def stopped(self):
        """So that what clients do meanwhile reaches the server all at once."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def assert_answers_urgent_request(self):
        with self.send(post("/urgent", b"abc")) as client:
            assert answer_to(client) == (200, scrambled(b"abc", 1, 1))

    def ask(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def await_gauge(self, name, value):
        line = rf'^sluice_{name}{{.*"normal"}} {value}$'
        until(lambda: re.search(line, self.ask("GET", "/metrics")[1], re.M))


@contextmanager
def serving(*arguments, status=0, descriptors=None):
    def limit_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    command = [built("examples/http_service"), "--port", "0", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=limit_descriptors if descriptors else None
    ) as process:
        try:
            yield Service(process)
            process.send_signal(signal.SIGKILL if status == -signal.SIGKILL else signal.SIGTERM)
            assert process.wait(60) == status
        finally:
            process.kill()


@contextmanager
def serving_one_endless_batch(kind):
    with serving(
        *ENDLESS, f"backend=host kind={kind} size=1", status=-signal.SIGKILL, descriptors=FEW_DESCRIPTORS
    ) as service, service.send(post("/batch", bytes(1000))):
        service.assert_answers_urgent_request()
        yield service


def test_each_batch_is_one_record_when_the_environment_asks_for_graphs(monkeypatch):
    monkeypatch.setenv("SLUICE_POOL_SUBMIT", "graph")
    bodies = [bytes(range(n, 256)) for n in range(40)]
    with serving("--rounds", "3", "--wait-ms", "20000", "backend=host size=4") as service:
        service.await_gauge("records_total", 1)  # The warm-up's.
        with ThreadPoolExecutor(12) as clients:
            batches = clients.map(lambda body: service.ask("POST", "/batch", body), bodies)
            service.assert_answers_urgent_request()
            assert list(batches) == [(200, scrambled(body, 3, 8)) for body in bodies]
        service.await_gauge("records_total", 1 + len(bodies))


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


def test_it_serves_the_trace_of_its_requests():
    with serving("backend=host sample=1") as service:
        service.assert_answers_urgent_request()
        until(lambda: '"name": "urgent", "cat": "run"' in service.ask("GET", "/trace")[1])
        assert json.loads(service.ask("GET", "/trace")[1])["traceEvents"]
        assert service.ask("POST", "/trace")[0] == 405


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


@pytest.mark.parametrize("leave", [socket.socket.close, reset])
def test_clients_that_leave_at_any_point_give_up_their_connections(leave):
    request = post("/urgent", b"abc")
    with serving("backend=host") as service:
        with service.stopped():
            for length in range(len(request) + 1):
                leave(service.send(request[:length]))
            leave(service.send(request * 50))
            leave(service.send(b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n"))
        service.assert_answers_urgent_request()
        service.await_connections(0)


@pytest.mark.parametrize("kind", ["ring", "lease"])
def test_client_that_half_closes_gets_its_answers(kind):
    chunked = b"POST /urgent HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"
    cases = {
        post("/batch", b"abc"): [scrambled(b"abc", 3, 8)],
        post("/urgent", b"a" * 40000): [scrambled(b"a" * 40000, 1, 1)],
        chunked: [scrambled(b"a", 1, 1)],
        post("/urgent", b"a") + post("/urgent", b"b"): [scrambled(b"a", 1, 1), scrambled(b"b", 1, 1)],
    }
    with serving("--rounds", "3", "--wait-ms", "20000", f"backend=host kind={kind}") as service:
        for request, sums in cases.items():
            with service.stopped():
                client = service.send(request)
                client.shutdown(socket.SHUT_WR)
            with client, client.makefile() as answers:
                assert re.findall(r"^\d+\n", answers.read(), re.M) == sums


def test_client_that_half_closes_while_it_waits_keeps_its_place():
    with serving("--wait-ms", "60000", "--rounds", "20000000", "backend=host size=1") as service:
        first, second = (service.send(post("/batch", b"x")) for _ in range(2))
        with first, second:
            service.assert_answers_urgent_request()
            second.shutdown(socket.SHUT_WR)
            answer = answer_to(first)
            assert answer[0] == 200 and answer_to(second) == answer


@pytest.mark.parametrize("kind", ["ring", "lease"])
def test_clients_that_reset_while_suspended_give_up_their_connections(kind):
    with serving_one_endless_batch(kind) as service:
        clients = [service.send(post("/batch", b"x")) for _ in range(20)]
        service.assert_answers_urgent_request()
        service.await_connections(21)
        for client in clients:
            reset(client)
        service.await_connections(1)
        service.await_gauge("acquires_waiting", 0)


def test_work_that_outlives_its_client_gives_its_stream_back():
    with serving("--wait-ms", "60000", "--rounds", "20000000", "backend=host size=1") as service:
        client = service.send(post("/batch", b"x"))
        service.assert_answers_urgent_request()
        reset(client)
        assert service.ask("POST", "/batch", b"x")[0] == 200


@pytest.mark.parametrize("sent", [b"", b"POST /bat", post("/batch", b"abc")[:-1], post("/urgent", b"abc")])
def test_idle_and_slow_clients_make_room_for_a_new_one(sent):
    arguments = ("--wait-ms", "20000", "backend=host")
    with serving(*arguments, descriptors=FEW_DESCRIPTORS) as service, ExitStack() as clients:
        for _ in range(2 * FEW_DESCRIPTORS):
            clients.enter_context(service.send(sent))
        service.assert_answers_urgent_request()


def test_clients_that_keep_sending_requests_make_room_for_a_new_one():
    is_done, served = threading.Event(), set()

    def keep_asking(number):
        with closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=PATIENCE)) as connection:
            while not is_done.is_set():
                try:
                    connection.request("POST", "/urgent", b"x")
                    connection.getresponse().read()
                    served.add(number)
                except ConnectionError:
                    connection.close()

    with serving("backend=host", descriptors=32) as service, ThreadPoolExecutor(32) as clients:
        clients.map(keep_asking, range(32))
        try:
            until(lambda: len(served) == 32)
        finally:
            is_done.set()


@pytest.mark.parametrize("kind", ["ring", "lease"])
def test_batches_cannot_take_every_connection(kind):
    with serving_one_endless_batch(kind) as service, ExitStack() as stack:
        clients = [
            stack.enter_context(service.send(post("/batch", b"x"))) for _ in range(2 * FEW_DESCRIPTORS)
        ]
        service.assert_answers_urgent_request()
        assert answer_to(clients[-1]) == (503, "too many batches are under way\n")


def test_waiting_batches_whose_clients_have_closed_make_room_for_a_live_one():
    with serving_one_endless_batch("lease") as service:
        for _ in range(2 * FEW_DESCRIPTORS):
            service.send(post("/batch", b"x")).close()
        service.assert_answers_urgent_request()
        with service.send(post("/batch", b"x")) as live:
            service.assert_answers_urgent_request()
            service.process.terminate()
            status, text = answer_to(live)
        assert status == 503 and "closed" in text


@pytest.mark.parametrize("kind", ["ring", "lease"])
def test_pause_of_an_urgent_request_ends_with_it_even_if_its_client_has_gone(kind):
    limit_seconds = 10
    pause = f"isolation=pause pause_share=100 pause_limit_us={limit_seconds * 10**6}"
    options = f"backend=host kind={kind} size=2 {pause}"
    with serving("--rounds", "3", "--wait-ms", "20000", options) as service:

        def paused_seconds():
            line = r'^sluice_paused_seconds_total{.*"normal"} (.*)$'
            return float(re.search(line, service.ask("GET", "/metrics")[1], re.M)[1])

        before = paused_seconds()
        for _ in range(5):
            reset(service.send(post("/urgent", bytes(1000))))
            service.assert_answers_urgent_request()
            assert service.ask("POST", "/batch", b"abc") == (200, scrambled(b"abc", 3, 8))
        assert before < paused_seconds() < limit_seconds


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
