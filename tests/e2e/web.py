"""A client for the daemon's TCP port."""
import http.client
import json
from urllib.parse import urlsplit

from harness import PATIENCE

ANY_PORT = "127.0.0.1:0"


class Response:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    @property
    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body)

    @property
    def outcome(self):
        return self.status, self.json["code"]


class Client:
    """One connection, which sends the token unless a header is given as None."""

    def __init__(self, daemon):
        self.address = urlsplit(daemon("CONSOLE").decode())
        self.token = daemon("TOKEN").decode()
        self.connection = http.client.HTTPConnection(self.address.netloc, timeout=PATIENCE)
        daemon.connections.append(self.connection)

    def send(self, method, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        self.connection.request(
            method, path, json.dumps(body) if isinstance(body, dict) else body,
            {name.replace("_", "-"): value for name, value in headers.items() if value})
        return self

    def read(self):
        return Response(self.connection.getresponse())

    def __call__(self, *request, **headers):
        return self.send(*request, **headers).read()

    def ok(self, *request):
        response = self(*request)
        assert response.status in (200, 202), response.body
        return response.json

    def submit(self, executor, payload="x", query=""):
        return self.ok("POST", f"/api/executors/{executor}/tasks?{query}", payload)["id"]
