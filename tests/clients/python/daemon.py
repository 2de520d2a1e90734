"""A real daemon on loopback that serves the demo plugin as acme/tools."""

import os
import secrets
import ssl
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2


@dataclass
class Daemon:
    url: str
    api: httpx2.Client

    def admin(self, method, path, **body):
        response = self.api.request(method, f"/v1{path}", **body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def new_key(self, tenant="acme"):
        return self.admin("POST", f"/tenants/{tenant}/keys", json={"name": "test"})


@contextmanager
def serve(directory, *flags, certificate=None):
    token = secrets.token_hex()
    listeners = [f"--{flag}=127.0.0.1:0" for flag in ("listen", "admin-listen", "metrics-listen")]
    command = [os.environ["BERTH"], "serve", *listeners, "--data-dir", directory / "data", *flags]
    environment = {**os.environ, "BERTH_ADMIN_TOKEN": token}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            urls = read_banner(process.stdout)
            trust = ssl.create_default_context(cafile=certificate)
            headers = {"authorization": f"Bearer {token}"}
            with httpx2.Client(base_url=urls["admin"], headers=headers, verify=trust, timeout=240) as api:
                daemon = Daemon(f"{urls['mcp']}/mcp/acme/tools", api)
                upload_demo(daemon)
                yield daemon
        finally:
            process.kill()


@contextmanager
def relay(upstream, *flags, certificate):
    """Yields the URL of the same server through a relay."""
    origin, path = upstream.split("/mcp/")
    listeners = [f"--{flag}=127.0.0.1:0" for flag in ("listen", "metrics-listen")]
    command = [os.environ["BERTH"], "relay", *listeners, "--upstream", origin, *flags]
    environment = {**os.environ, "SSL_CERT_FILE": certificate}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"{read_banner(process.stdout)['mcp']}/mcp/{path}"
        finally:
            process.kill()


def read_banner(lines):
    urls = {}
    for line in lines:
        if line.endswith(" is ready\n"):
            return urls
        listener, url = line.split()
        urls[listener] = url
    raise AssertionError("berth ended before it was ready")


def upload_demo(daemon):
    component = Path(os.environ["PLUGINS"], "demo.wasm").read_bytes()
    daemon.admin("PUT", "/tenants/acme", json={})
    daemon.admin("PUT", "/tenants/acme/servers/tools", json={})
    daemon.admin("PUT", "/tenants/acme/servers/tools/plugins/demo", content=component)
