import base64
import contextlib
import http.server
import socket
import threading
import urllib.error

import numpy as np
import pytest

from streamconf import Calibrator, SettingError
from streamconf.engine.config import parse_config
from streamconf.engine.engine import Engine
from streamconf.metrics import CalibratorCollector
from streamconf.metrics.exporting import replay_metrics, worker_metrics
from streamconf.replay.driver import Replay
from streamconf.replay.fields import read_file
from streamconf.replay.pushing import Push
from tests.deploy.programs import eventually, get, promtool, pushgateway
from tests.metrics.reading import Scrape, exposition, pairs


def config_with(metrics):
    return parse_config(f'[calibration]\nmethod = "split"\n[metrics]\nport = 0\n{metrics}')


def status(port, path):
    try:
        return get(f"http://127.0.0.1:{port}{path}") and 200
    except urllib.error.HTTPError as error:
        return error.code


def test_promtool_passes_what_a_worker_serves_and_what_a_calibrator_shows():
    config = parse_config("[metrics]\nport = 0")
    y = np.random.default_rng(0).normal(size=400)
    with worker_metrics(config) as (metrics, port):
        metrics.watch(0, engine := Engine(config))
        metrics.record(0, engine.process(pairs(y, ["a", 'b"\n'])))
        metrics.committed(0.02, 1)
        metrics.set_lag({("events", 0): 3})
        metrics.set_state_bytes(0, 10)
        metrics.refresh()
        served = get(f"http://127.0.0.1:{port}/metrics")
    promtool("check", "metrics", text=served)
    assert Scrape(served)("lag_messages", topic="events", partition="0") == 3

    collector = CalibratorCollector(calibrator := Calibrator())
    collector.record_many(0 * y, y, *calibrator.run(0 * y, y))
    promtool("check", "metrics", text=exposition(collector))


def test_probes(monkeypatch):
    with worker_metrics(config_with("")) as (metrics, port):
        assert [status(port, path) for path in ("/livez", "/readyz", "/")] == [200, 503, 404]
        metrics.ready = True
        assert status(port, "/readyz") == 200
        monkeypatch.setattr(metrics, "_last_beat", metrics._last_beat - 301)
        assert status(port, "/livez") == status(port, "/readyz") == 503
        metrics.beat()
        assert status(port, "/livez") == 200


def test_it_listens_on_loopback_and_says_when_its_port_is_taken():
    with worker_metrics(config_with("")) as (_, port):
        refusal = pytest.raises(SettingError, match=f"127.0.0.1, port {port}.*--metrics-port")
        with refusal, worker_metrics(parse_config(f"[metrics]\nport = {port}")):
            pass


def test_workers_on_one_host_push_apart_and_once_more_at_the_end(tmp_path):
    with pushgateway(tmp_path) as gateway:
        config = config_with(f'push_gateway = "{gateway}"\npush_interval_seconds = 3600')
        with worker_metrics(config) as (first, _), worker_metrics(config) as (second, _):

            def both_have_pushed():
                assert len(Scrape(get(f"{gateway}/metrics")).all("dead_letters_total")) == 2

            eventually(both_have_pushed)
            first.committed(0.01, 5)
            second.committed(0.01, 7)
        samples = Scrape(get(f"{gateway}/metrics")).all("dead_letters_total", job="streamconf")
    assert sorted(sample.value for sample in samples) == [5, 7]


def test_a_replay_pushes_its_summary(tmp_path):
    y = np.random.default_rng(1).normal(size=2000)
    (path := tmp_path / "my data.csv").write_text(
        "key,y_pred,y\n" + "".join(f"k{n % 7},0,{value}\n" for n, value in enumerate(y))
    )
    with pushgateway(tmp_path) as gateway:
        config = config_with(f'push_gateway = "{gateway}"\n[replay]\npartitions = 3')
        with read_file(path, config) as table:
            summary = Replay(table, config, [Push()]).run(batch_rows=300)
        scrape = Scrape(get(f"{gateway}/metrics"))
    pushed = {"job": "streamconf-replay", "instance": f"{socket.gethostname()}:my data.csv"}
    assert scrape("judged_total", **pushed) == 2000
    assert scrape("covered_total") == summary.levels[0].covered
    assert len(scrape.keys()) == scrape("keys") == 7


@pytest.mark.parametrize("listens", [False, True])
def test_a_gateway_that_refuses_or_never_answers_only_warns(listens, caplog, monkeypatch):
    monkeypatch.setattr("streamconf.metrics.push._TIMEOUT_SECONDS", 0.3)
    with socket.socket() as gateway:
        gateway.bind(("127.0.0.1", 0))
        if listens:
            gateway.listen()
        config = config_with(f'push_gateway = "127.0.0.1:{gateway.getsockname()[1]}"')
        with replay_metrics(config, "file") as metrics:
            metrics.watch(0, engine := Engine(config))
            metrics.record(0, engine.process(pairs(np.ones(5))))
    assert Scrape(metrics)("judged_total") == 5
    assert "cannot push the final metrics" in caplog.text


def test_the_password_comes_from_the_environment(monkeypatch):
    seen = []

    class Gateway(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((self.path, base64.b64decode(self.headers["Authorization"].split()[1])))
            self.send_response(200)
            self.end_headers()

    monkeypatch.setenv("STREAMCONF_PUSH_USERNAME", "me")
    monkeypatch.setenv("STREAMCONF_PUSH_PASSWORD", "secret")
    with http.server.HTTPServer(("127.0.0.1", 0), Gateway) as server, contextlib.ExitStack() as end:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        end.callback(server.shutdown)
        names = f'job = "j"\ninstance = "i"\npush_gateway = "127.0.0.1:{server.server_port}"'
        with replay_metrics(config_with(names), "file"):
            pass
    assert seen[-1] == ("/metrics/job/j/instance/i", b"me:secret")


@pytest.mark.parametrize("url", ["", "ftp://gateway", "http://gateway:port", "me:secret@gateway"])
def test_a_bad_gateway_is_refused_without_repeating_a_password(url):
    with pytest.raises(SettingError, match="push_gateway must") as refusal:
        config_with(f'push_gateway = "{url}"')
    assert "secret" not in str(refusal.value)
