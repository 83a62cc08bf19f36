"""Outside programs that tests need, and servers started from them on loopback."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"
PATIENCE_SECONDS = 180  # Only a failing test waits this long.

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def missing(what):
    """CI must not pass by skipping."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


def program(name):
    return shutil.which(name) or missing(name)


def chromium(folder):
    quiet = ("background-networking", "component-update", "sync", "quic", "gpu")
    command = [program("chromium"), "--headless", "--no-first-run"]
    command += [f"--user-data-dir={folder / 'chromium'}", *(f"--disable-{q}" for q in quiet)]
    return command + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)


def promtool(*arguments, text=None):
    command = [program("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def get(url):
    with _DIRECT.open(url, timeout=PATIENCE_SECONDS) as response:
        return response.read().decode()


def eventually(check):
    """What `check` returns once it no longer fails."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return check()
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)


@contextlib.contextmanager
def _server(name, folder, *arguments):
    """It takes any free port, and names it in its log."""
    command = [program(name), "--web.listen-address=127.0.0.1:0", *arguments]
    log_path = folder / f"{name}.log"

    def url():
        if process.poll() is not None:
            raise RuntimeError(log_path.read_text())
        found = re.search(r"Listening on.* address=(127\.0\.0\.1:\d+)", log_path.read_text())
        assert found
        get(f"http://{found[1]}/-/ready")
        return f"http://{found[1]}"

    with log_path.open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield eventually(url)
        finally:
            process.kill()


def pushgateway(folder):
    return _server("prometheus-pushgateway", folder, "--persistence.file=")


def prometheus(folder, config):
    (path := folder / "prometheus.yml").write_text(json.dumps(config))
    storage = f"--storage.tsdb.path={folder / 'prometheus'}"
    return _server("prometheus", folder, f"--config.file={path}", storage)


def query(url, expression):
    """Labels and value of each series."""
    answer = json.loads(get(f"{url}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"))
    return [(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]]
