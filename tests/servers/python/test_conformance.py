"""A server on either SDK passes, as a plugin, the conformance suite's scenarios that it passes natively."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.berth import FIXTURES, FULL, Daemon, build
from support.clients import install_natively

pytestmark = pytest.mark.skipif(not FULL, reason="needs FULL=1")

# So that the comparison cannot pass for a fixture that fails natively.
PASSED_NATIVELY = {("mcp2", "2025-11-25"): 27, ("mcp2", "2026-07-28"): 38, ("mcp1", "2025-11-25"): 31}


@pytest.fixture(scope="module")
def project(sdk: str, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = shutil.copytree(FIXTURES / "conformance", tmp_path_factory.mktemp(sdk) / "conformance")
    if sdk == "mcp1":
        (folder / "requirements.txt").write_text("mcp==1.30.0\n")
    return folder


@pytest.fixture(scope="module")
def native(project: Path) -> Iterator[str]:
    scripts = install_natively(project.parent / "native", "--requirement", str(project / "requirements.txt"))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [scripts / "python", "-B", project / "server.py"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env={**os.environ, "PORT": str(port)}, stdout=quiet, stderr=quiet) as process:
        try:
            while not is_listening(port):
                assert process.poll() is None
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def hosted(daemon: Daemon, sdk: str, project: Path) -> str:
    plugin = build(project.parent, project)
    assert f"with mcp {sdk[-1]}." in plugin.report
    return daemon.host(plugin)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def run_suite(url: str, revision: str, folder: Path) -> dict[str, list[str]]:
    """Returns each scenario's faults. The suite's exit status does not tell them apart."""
    options = ["--url", url, "--timeout", "120000", "--output-dir", folder, "--requirements", revision]
    subprocess.run(["conformance", "server", *options], capture_output=True, check=False)
    faults = {}
    for results in folder.iterdir():
        checks = json.loads((results / "checks.json").read_text())
        failed = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
        scenario = re.match(r"server-(.+)-\d{4}-\d\d-\d\dT", results.name)[1]
        faults[scenario] = [f"{check['id']}: {check.get('errorMessage')}" for check in failed]
    return faults


@pytest.mark.parametrize(("sdk", "revision"), PASSED_NATIVELY, scope="module")
def test_passes_what_it_passes_natively(native: str, hosted: str, sdk: str, revision: str, tmp_path: Path) -> None:
    passed = [name for name, faults in run_suite(native, revision, tmp_path / "native").items() if not faults]
    assert len(passed) >= PASSED_NATIVELY[sdk, revision]
    faults = run_suite(hosted, revision, tmp_path / "hosted")
    assert {name: faults[name] for name in passed if faults[name]} == {}
