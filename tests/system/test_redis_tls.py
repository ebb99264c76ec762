import shutil
import socket
import subprocess

import pytest

from tests.processes import eventually

IS_UP = "from registry.services.queue.broker import broker_is_up; print(broker_is_up())"


@pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed")
def test_rediss_verifies_the_certificate_and_its_host(deployment, certificate, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no --logfile log"
    files = ["--tls-cert-file", certificate, "--tls-key-file", certificate.with_name("key.pem")]

    def is_up(host, query=""):
        url = f"rediss://{host}:{port}/0{query}"
        done = deployment.run("manage", "shell", "-v0", "-c", IS_UP, EVALREG_BROKER_URL=url)
        return done.stdout.strip() == "True"

    with subprocess.Popen(["redis-server", *options.split(), *files], cwd=tmp_path) as redis:
        try:
            eventually(lambda: is_up("127.0.0.1", f"?ssl_ca_certs={certificate}"))
            assert not is_up("127.0.0.1")
            assert not is_up("localhost", f"?ssl_ca_certs={certificate}")
            assert is_up("127.0.0.1", "?ssl_cert_reqs=none")
        finally:
            redis.kill()
