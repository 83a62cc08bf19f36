"""What can be checked of deploy/ without a container engine, a cluster or Grafana."""

import enum
import importlib
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import typing

import pytest
import typer
import yaml

from streamconf.engine.config import load_config
from streamconf.engine.config.metrics import MetricsSettings
from streamconf.engine.engine import Engine
from streamconf.engine.tasks import TASKS
from tests.deploy.dashboard import DASHBOARD
from tests.deploy.programs import DEPLOY, missing, program

COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
MANIFESTS = list(yaml.safe_load_all((DEPLOY / "kubernetes" / "worker.yaml").read_text()))
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()

pytestmark = pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")


def module(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        missing(name)


def require_accepted(arguments):
    """The command exists and knows these options."""
    name, *rest = arguments
    app = typer.Typer()
    app.command()(getattr(importlib.import_module(f"streamconf.cli.{name}"), name))
    typer.main.get_command(app).make_context(name, rest)


def test_compose_accepts_its_file_with_no_variable_set():
    command = [program("docker-compose"), "-f", DEPLOY / "compose.yaml", "config"]
    bare = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    done = subprocess.run(command, capture_output=True, text=True, env=bare)
    assert (done.returncode, done.stderr) == (0, "")
    assert yaml.safe_load(done.stdout)["services"].keys() == COMPOSE["services"].keys()


def test_compose_binds_to_loopback_and_mounts_files_that_exist():
    services = COMPOSE["services"].values()
    ports = [port for service in services for port in service.get("ports", ())]
    mounts = [mount.split(":")[0] for service in services for mount in service["volumes"]]
    assert len(ports) == 3
    assert all(port.startswith("127.0.0.1:") for port in ports)
    assert all(name in COMPOSE["volumes"] or (DEPLOY / name).exists() for name in mounts)
    grafana = COMPOSE["services"]["grafana"]["environment"]
    assert grafana["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"


def test_every_container_runs_a_command_that_exists():
    services, pod = COMPOSE["services"], MANIFESTS[0]["spec"]["template"]["spec"]
    for arguments in (
        services["topics"]["command"],
        services["flights"]["command"],
        shlex.split(services["worker"]["command"][0].partition("exec streamconf")[2]),
        pod["containers"][0]["args"],
        json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1]),
    ):
        data = f"{DEPLOY.parent}/replay_data/"
        require_accepted([argument.replace("/data/", data) for argument in arguments])


def test_the_compose_worker_draws_its_key_once(tmp_path):
    script = COMPOSE["services"]["worker"]["command"][0].replace("$$", "$")
    script = script.partition("exec streamconf")[0] + "printenv STREAMCONF_STATE_KEY"
    script = script.replace("python", shlex.quote(sys.executable))
    first, second = (subprocess.check_output(["sh", "-ec", script], cwd=tmp_path) for _ in "12")
    assert first == second
    assert len(first.strip()) == 64
    assert (tmp_path / "state-key").stat().st_mode & 0o077 == 0


def test_the_image_compiles_for_configs_that_the_engine_takes():
    script = runpy.run_path(DEPLOY / "compile_kernels.py")
    assert {Engine(config).config.task for config in script["configs"]()} == TASKS.keys()


def test_the_manifests_fit_the_kubernetes_schema_and_the_image():
    validator = module("kubernetes_validate")
    for manifest in MANIFESTS:
        validator.validate(manifest, "1.34", strict=True)
    pod = MANIFESTS[0]["spec"]["template"]["spec"]
    assert f"\nUSER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    assert pod["containers"][0]["ports"][0]["containerPort"] == MetricsSettings().port
    kafka = load_config(DEPLOY / "kubernetes" / "config.toml").kafka
    assert 1000 * pod["terminationGracePeriodSeconds"] > 2 * kafka.transaction_timeout_ms


def test_the_dashboard_is_what_its_script_builds():
    assert runpy.run_path(DEPLOY / "grafana" / "build_dashboard.py")["dashboard"]() == DASHBOARD


def lost(ours, theirs, path=""):
    """Where reading `ours` into a model and writing it back has dropped or changed something."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return [p for name in ours for p in lost(ours[name], theirs.get(name), f"{path}.{name}")]
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return [p for n, item in enumerate(ours) for p in lost(item, theirs[n], f"{path}[{n}]")]
    return [] if ours == theirs else [path]


def unknown_choices(model):
    """Values of a model's enumerated fields that are none of the choices."""
    if isinstance(model, list):
        return [value for item in model for value in unknown_choices(item)]
    if not hasattr(model, "to_json"):
        return []
    found = []
    for name, kind in typing.get_type_hints(type(model)).items():
        value = getattr(model, name)
        kinds = [k for k in typing.get_args(kind) or [kind] if isinstance(k, enum.EnumType)]
        if kinds and value is not None and not isinstance(value, list):
            found += [value] * all(value not in [member.value for member in k] for k in kinds)
        found += unknown_choices(value)
    return found


def faults(dashboard):
    module("grafana_foundation_sdk.cog.plugins").register_default_plugins()
    model = module("grafana_foundation_sdk.models.dashboard").Dashboard.from_json(dashboard)
    encoder = module("grafana_foundation_sdk.cog.encoder").JSONEncoder()
    return lost(dashboard, json.loads(encoder.encode(model))) + unknown_choices(model)


def test_the_dashboard_fits_the_model_in_grafanas_own_sdk():
    assert faults(DASHBOARD) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("legendFormat", "legend"), ("showPoints", "points"), ('"multi"', '"many"')],
)
def test_that_check_sees_a_wrong_field_or_choice(right, wrong):
    assert faults(json.loads(json.dumps(DASHBOARD).replace(right, wrong)))


def test_panels_fill_the_grid_without_overlap():
    places = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    cells = [
        (place["x"] + across, place["y"] + down)
        for place in places
        for across in range(place["w"])
        for down in range(place["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
