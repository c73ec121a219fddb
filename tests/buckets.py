"""Object stores on loopback: SeaweedFS for S3, and as much of Google's JSON API as Arrow's client asks for."""

import contextlib
import json
import multiprocessing
import shutil
import socket
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from pyarrow import fs

KEY, SECRET = "made-up-key", "made-up/secret"
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class S3:
    """With the bucket `team`."""

    def __init__(self, port):
        self.endpoint = f"http://127.0.0.1:{port}"
        options = {"region": "us-east-1", "allow_bucket_creation": True}
        self.files = fs.S3FileSystem(access_key=KEY, secret_key=SECRET, endpoint_override=self.endpoint, **options)

    def put(self, name, content):
        with self.files.open_output_stream(f"team/{name}") as stream:
            stream.write(content)

    def put_folder(self, name, folder):
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            self.put(f"{name}/{path.relative_to(folder)}", path.read_bytes())


@contextlib.contextmanager
def serving_s3(folder):
    """The environment points at it, and at nothing else."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on PATH")
    identity = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = dict(zip(PORTS, _free_ports(len(PORTS)), strict=True))
    words = [f"-{name}={port}" for name, port in ports.items()] + ["-s3.port.iceberg=0", "-s3.config=s3.json"]
    words += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false"]
    words += ["-dir=.", "-master.volumeSizeLimitMB=64", "-volume.max=0", "-volume.minFreeSpace=0"]
    variables = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    variables |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}", "AWS_REGION": "us-east-1"}
    with (folder / "log").open("w") as log, pytest.MonkeyPatch.context() as patch:
        server = subprocess.Popen(["weed", "server", "-s3", *words], cwd=folder, stdout=log, stderr=log)
        for name, value in variables.items():
            patch.setenv(name, value)
        try:
            store, deadline = S3(ports["s3.port"]), time.monotonic() + 120
            while True:
                with contextlib.suppress(OSError):
                    store.files.create_dir("team")
                    store.put("ready", b"yes")
                    break
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.5)
            yield store
        finally:
            server.kill()
            server.wait()


def _serve_gcs(objects, ports, page=3):
    def described(name):
        facts = {"bucket": "team", "name": name, "size": str(len(objects[name])), "updated": "2026-01-01T00:00:00Z"}
        return facts | {"generation": str(abs(hash(objects[name])) % 10**9 + 1)}

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body, **headers):
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            url = urlsplit(self.path)
            query, name = dict(parse_qsl(url.query)), unquote(url.path.partition("/o/")[2])
            if url.path.endswith("/o"):
                names, first = (
                    sorted(own for own in objects.copy() if own.startswith(query.get("prefix", ""))),
                    int(query.get("pageToken", 0)),
                )
                more = {"nextPageToken": str(first + page)} if first + page < len(names) else {}
                return self.answer(200, {"items": list(map(described, names[first : first + page]))} | more)
            if name not in objects:
                return self.answer(404, {"error": {"code": 404, "message": "No such object"}})
            if query.get("alt") != "media":
                return self.answer(200, described(name))
            start = int((self.headers["Range"] or "bytes=0-").removeprefix("bytes=").partition("-")[0])
            return self.answer(200, objects[name][start:], **{"x-goog-generation": described(name)["generation"]})

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        ports.put(server.server_port)
        server.serve_forever()


@contextlib.contextmanager
def serving_gcs():
    """Yields its objects by name, and the options that reach it. Arrow holds the GIL as it waits, hence a process."""
    spawning = multiprocessing.get_context("spawn")
    with spawning.Manager() as manager:
        objects, ports = manager.dict(), manager.Queue()
        (server := spawning.Process(target=_serve_gcs, args=(objects, ports), daemon=True)).start()
        try:
            yield objects, f"?endpoint_override=127.0.0.1%3A{ports.get(timeout=60)}&scheme=http"
        finally:
            server.kill()
