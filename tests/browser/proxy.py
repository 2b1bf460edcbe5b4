"""A real nginx on loopback that ends TLS, with the `location` that docs/web.md gives."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from cockpit_web.listening import is_listening
from tests.browser.chromium import PROXY_HOST
from tests.support.lab import until

MANUAL = Path(__file__).parents[2] / "docs" / "web.md"
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        {location}
    }}
}}
"""


@contextmanager
def nginx(lab, port, page_port):
    """Yields its access log."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "nginx is not installed. On Debian: apt-get install nginx"
    folder = lab.root / "nginx"
    folder.mkdir()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    files = ("-keyout", "key.pem", "-out", "cert.pem", "-subj", f"/CN={PROXY_HOST}")
    lab.execute("openssl", *request.split(), *files, cwd=folder).check_returncode()
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    config = CONFIG.format(port=port, location=location.replace("7200", str(page_port)))
    (folder / "nginx.conf").write_text(config)
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            until(lambda: is_listening(port))
            yield folder / "access.log"
        finally:
            process.terminate()
