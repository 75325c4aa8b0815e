"""`helm test`: each Service is ready, and says that it can read its inputs and keep its state."""

import re
import ssl
import sys
import urllib.error
import urllib.request
from pathlib import Path

FAULT = re.compile(
    r"^loadvane_(?:state_ok|job_history_up|job_log_up|forecaster_entry_up)(?:\{.*\})? 0(?:\.0)?$", re.MULTILINE
)
CERTIFICATE = Path("/tls").exists()  # mounted where clients must show one


def fetch(url: str, certificate: bool = CERTIFICATE) -> str:
    # Like the kubelet's probes, this sends no secret and so takes any server's certificate.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if certificate:
        tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    with urllib.request.urlopen(url, timeout=30, context=tls) as reply:
        return str(reply.read().decode())


def admits_strangers(service: str) -> bool:
    try:
        return bool(fetch(f"{service}/-/ready", certificate=False))
    except OSError:
        return False


def faults(service: str) -> list[str]:
    if CERTIFICATE and service.startswith("https:") and admits_strangers(service):
        return ["it answers clients without a certificate: set client_auth_type in web.configSecret's file"]
    try:
        fetch(f"{service}/-/ready")
        return FAULT.findall(fetch(f"{service}/metrics"))
    except OSError as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 401:
            print(f"{service}: its metrics need a password, and were not checked")
            return []
        return [str(error)]


found = {service: faults(service) for service in sys.argv[1:]}
for service, causes in found.items():
    print(f"{service}: {', '.join(causes) or 'ready'}")
sys.exit(any(found.values()))
