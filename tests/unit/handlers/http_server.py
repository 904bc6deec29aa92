"""Serves HTTP, HTTPS and a Unix socket from the working folder until its input ends.

The first word of a request's body says what to answer. The ports go to the file "ports".
"""
import http.server
import pathlib
import socketserver
import ssl
import subprocess
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    served = 0

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        word, _, rest = body.decode().partition(" ")
        self.served += 1
        if word == "status":
            status, _, wait = rest.partition(" ")
            self.answer(int(status), "because", {"Retry-After": wait, "Location": "/elsewhere"})
        elif word == "headers":
            self.answer(200, "|".join(",".join(self.headers.get_all(name, ["-"]))
                                      for name in rest.split()))
        elif word == "served":
            self.answer(200, str(self.served))
        elif word == "quote":
            given = self.headers["Authorization"]
            self.answer(401, f"bad [{given}] [{given.split()[1]}]" + "." * 100_000)
        elif word == "hang":
            pathlib.Path("hanging").touch()
            threading.Event().wait()
        elif word == "short":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart")
            self.close_connection = True
        else:
            self.answer(200, body.decode().upper())

    def answer(self, status, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **(headers or {})}.items():
            if value != "":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


def serve(kind, address, context=None):
    server = kind(address, Handler)
    server.daemon_threads = True
    server.handle_error = lambda *arguments: None
    if context:
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_address


def tls_context(name, subject):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=test", "-addext",
                    f"subjectAltName={subject}", "-keyout", f"{name}.key", "-out", f"{name}.pem"],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{name}.pem", f"{name}.key")
    return context


serve(socketserver.ThreadingUnixStreamServer, "http.sock")
contexts = [None, tls_context("right", "IP:127.0.0.1"), tls_context("wrong", "DNS:other.invalid")]
ports = [serve(socketserver.ThreadingTCPServer, ("127.0.0.1", 0), each)[1] for each in contexts]
pathlib.Path("ports").write_text(" ".join(map(str, ports)) + "\n")
sys.stdin.read()
