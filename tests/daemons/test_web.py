import contextlib
import http.client
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import bcrypt
import pytest
import requests
import trustme
import yaml
from cryptography.hazmat.primitives import serialization

from loadvane.common.errors import InputError
from loadvane.daemons.web import connection, server
from loadvane.daemons.web.replies import Reply, metrics_reply
from loadvane.daemons.web.server import WebServer

BODY = b"up 1\n" * 1000
HASH = bcrypt.hashpw(b"secret", bcrypt.gensalt(4)).decode().replace("$2b$", "$2y$")
TLS = {"cert_file": "server.pem", "key_file": "server.pem"}
MUTUAL = TLS | {"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": "ca.pem"}


@pytest.fixture
def authority(tmp_path):
    issuer = trustme.CA()
    issuer.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name, subject in {"server": "127.0.0.1", "scraper": "scraper.test", "other": "other.test"}.items():
        issuer.issue_cert(subject).private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    return str(tmp_path / "ca.pem")


@pytest.fixture
def serve(tmp_path):
    def start(address="127.0.0.1:0", **config):
        (tmp_path / "web.yml").write_text(yaml.safe_dump(config))
        web = WebServer([address], tmp_path / "web.yml")
        cleanup.callback(web.close)
        routes = {
            "/metrics": lambda _: metrics_reply(BODY),
            "/-/ready": lambda _: Reply(b"OK"),
            "/bug": lambda _: 1 / 0,
        }
        return web.listen(routes)[0]

    with contextlib.ExitStack() as cleanup:
        yield start


def get(url, path="/metrics", **options):
    return requests.get(url + path, timeout=30, **options)


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30)


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


@pytest.mark.parametrize(
    ("address", "hosts"),
    [
        ("127.0.0.1:0", ["127.0.0.1"]),
        ("[127.0.0.1]:0", ["127.0.0.1"]),
        ("[::1]:0", ["[::1]"]),
        (":0", ["127.0.0.1", "[::1]"]),
    ],
)
def test_every_kind_of_address_serves(serve, address, hosts):
    if not (hosts := [host for host in hosts if has_ipv6() or "[" not in host]):
        pytest.skip("no IPv6 here")
    port = urlsplit(serve(address)).port
    assert all(get(f"http://{host}:{port}").content == BODY for host in hosts)


def test_every_interface_means_ipv4_where_there_is_no_ipv6(serve, monkeypatch):
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: False)
    assert get(f"http://127.0.0.1:{urlsplit(serve(':0')).port}").ok


def test_a_port_in_use_is_explained(serve):
    with pytest.raises(InputError, match="the port is in use"):
        serve(urlsplit(serve()).netloc)


def test_gzip_only_when_offered(serve):
    url = serve()
    packed, plain = get(url), get(url, headers={"Accept-Encoding": "identity"})
    assert (packed.headers["Content-Encoding"], plain.headers.get("Content-Encoding")) == ("gzip", None)
    assert packed.content == plain.content == BODY
    assert plain.headers["Content-Type"].startswith("text/plain; version=0.0.4")


def test_other_requests_get_their_status(serve):
    url = serve()
    assert [get(url, path).status_code for path in ("/nothing", "/bug", "/metrics")] == [404, 500, 200]
    assert requests.post(url + "/metrics", data=b"x", timeout=30).status_code == 405
    assert requests.head(url + "/metrics", timeout=30).content == b""


@pytest.mark.parametrize(("tls", "expected"), [(TLS, False), (MUTUAL, True)])
def test_only_a_required_certificate_authenticates_a_client(tmp_path, authority, tls, expected):
    (tmp_path / "web.yml").write_text(yaml.safe_dump({"tls_server_config": tls}))
    with contextlib.closing(WebServer(["127.0.0.1:0"], tmp_path / "web.yml")) as web:
        web.restrict(lambda client: {"/metrics": lambda _: Reply(str(client.authenticated).encode())})
        (url,) = web.listen({"/metrics": lambda _: Reply(BODY)})
        assert get(url, verify=authority, cert=str(tmp_path / "scraper.pem")).text == str(expected)


def test_repeated_split_and_joined_requests_each_get_their_own_answer(serve):
    ready, absent = (b"GET %b HTTP/1.1\r\nHost: a\r\n\r\n" % path for path in (b"/-/ready", b"/absent"))
    with connect(serve()) as client, client.makefile("rb") as replies:

        def statuses(*pieces):
            for piece in pieces:
                client.sendall(piece)
                time.sleep(0.01)
            for _ in range(b"".join(pieces).count(b"GET")):
                yield int(replies.readline().split()[1])
                replies.read(int(http.client.parse_headers(replies)["Content-Length"]))

        assert list(statuses(ready, ready, absent, ready)) == [200, 200, 404, 200]
        assert list(statuses(ready + absent, ready + absent, absent)) == [200, 404, 200, 404, 404]
        assert list(statuses(ready[:9], ready[9:], absent[:9], absent[9:], ready)) == [200, 404, 200]


def test_a_repeated_request_meets_a_changed_password(serve, tmp_path):
    url = serve(basic_auth_users={"ann": HASH})
    with requests.Session() as session:
        assert [session.get(f"{url}/metrics", auth=("ann", "secret")).status_code for _ in range(2)] == [200, 200]
        (tmp_path / "web.yml").write_text(yaml.safe_dump({"basic_auth_users": {"other": HASH}}))
        assert session.get(f"{url}/metrics", auth=("ann", "secret")).status_code == 401


def test_an_oversized_request_is_refused(serve):
    with connect(serve()) as client:
        client.sendall(b"GET /" + b"x" * (connection.MAX_REQUEST_BYTES - 5))
        assert client.recv(100).startswith(b"HTTP/1.1 431")


def test_basic_auth(serve):
    url = serve(basic_auth_users={"prometheus": HASH})
    for login in (None, ("prometheus", "wrong"), ("nobody", "secret"), ("prometheus", "x" * 200)):
        refused = get(url, auth=login)
        assert (refused.status_code, refused.headers["WWW-Authenticate"][:5]) == (401, "Basic")
    assert get(url, headers={"Authorization": "Basic !"}).status_code == 401
    assert [get(url, auth=("prometheus", "secret")).content for _ in range(2)] == [BODY, BODY]
    assert get(url, "/-/ready").ok


def test_a_changed_file_applies_at_once_but_never_opens_the_door(serve, tmp_path):
    url = serve(basic_auth_users={"old": HASH})
    assert get(url, auth=("old", "secret")).ok
    (tmp_path / "web.yml").write_text(yaml.safe_dump({"basic_auth_users": {"newer": HASH}}))
    assert [get(url, auth=(name, "secret")).status_code for name in ("old", "newer")] == [401, 200]
    for content in ("", "basic_auth_users: ["):
        (tmp_path / "web.yml").write_text(content)
        assert (get(url).status_code, get(url, auth=("newer", "secret")).status_code) == (401, 200)


@pytest.mark.parametrize("name", ["server.pem", "new.pem"], ids=["in place", "after the config that names it"])
def test_a_renewed_certificate_is_picked_up(serve, authority, tmp_path, name):
    url = serve(tls_server_config=TLS)
    (tmp_path / "web.yml").write_text(f"tls_server_config: {{cert_file: {name}, key_file: {name}}}")
    assert get(url, verify=authority).ok
    issuer = trustme.CA()
    issuer.cert_pem.write_to_path(authority)
    issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / name)
    assert get(url, verify=authority).ok


def test_a_key_with_a_passphrase_is_explained(serve, authority, tmp_path):
    key = serialization.load_pem_private_key((tmp_path / "server.pem").read_bytes(), None)
    locked = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"x")
    (tmp_path / "locked.pem").write_bytes(key.private_bytes(*locked))
    with pytest.raises(InputError, match="the key has a passphrase"):
        serve(tls_server_config=TLS | {"key_file": "locked.pem"})


def test_failed_handshakes_are_logged_but_not_without_end(serve, authority, caplog):
    url = serve(tls_server_config=TLS)
    connect(url).close()
    for _ in range(8):
        with pytest.raises(requests.ConnectionError):
            get(url.replace("https", "http"))
    assert caplog.messages == ["TLS with 127.0.0.1 failed: it asked by http, not https"] * 5


def test_an_empty_tls_section_means_plain_http(serve):
    assert get(serve(tls_server_config={}).replace("https", "http")).ok


def test_an_inline_certificate(serve, authority, tmp_path):
    pem = (tmp_path / "server.pem").read_text()
    assert get(serve(tls_server_config={"cert": pem, "key": pem}), verify=authority).ok


def test_client_certificates(serve, authority, tmp_path):
    url = serve(tls_server_config=MUTUAL | {"client_allowed_sans": ["scraper.test"]})
    assert get(url, verify=authority, cert=str(tmp_path / "scraper.pem")).ok
    for certificate in (None, str(tmp_path / "other.pem")):
        with pytest.raises(requests.ConnectionError):
            get(url, verify=authority, cert=certificate)


def test_a_silent_tls_client_holds_up_nobody_and_is_dropped(serve, authority, monkeypatch):
    monkeypatch.setattr(server, "REQUEST_SECONDS", 3)
    url = serve(tls_server_config=TLS)
    with connect(url) as silent:
        assert get(url, verify=authority).ok
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):  # it is still connected, so the scrape did not wait for it
            silent.recv(1)
        silent.settimeout(30)
        assert silent.recv(1) == b""


def test_silent_clients_give_way_to_scrapers(serve, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 40)
    url = serve()
    with contextlib.ExitStack() as silent, ThreadPoolExecutor(10) as scrapers:
        for _ in range(60):
            silent.enter_context(connect(url))
        assert all(reply.content == BODY for reply in scrapers.map(get, [url] * 50))


def test_rate_limit_and_headers(serve):
    url = serve(rate_limit={"interval": "1h", "burst": 2}, http_server_config={"headers": {"X-Frame-Options": "deny"}})
    assert [get(url).status_code for _ in range(3)] == [200, 200, 429]
    assert get(url).headers["X-Frame-Options"] == "deny"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"tls_server_config": TLS | {"cipher_suites": ["TLS_AES_128_GCM_SHA256"]}}, "unsupported key `cipher_suites`"),
        ({"tls_server_config": TLS | {"client_ca_file": "ca.pem"}}, "would go unchecked"),
        ({"tls_server_config": TLS | {"client_auth_type": "RequireAnyClientCert"}}, "client_auth_type"),
        ({"tls_server_config": {"cert_file": "server.pem"}}, "needs both"),
        ({"tls_server_config": TLS | {"key_file": "other.pem"}}, "the key is not this certificate's"),
        ({"tls_server_config": TLS | {"key_file": "gone.pem"}}, "`key_file`: .*gone.pem: No such file"),
        ({"tls_server_config": TLS | {"key_file": "ca.pem"}}, "`key_file`: .*ca.pem holds no private key"),
        ({"tls_server_config": MUTUAL | {"client_ca_file": "web.yml"}}, "web.yml holds no certificate"),
        ({"tls_server_config": TLS | {"min_version": "TLS10"}}, "choose from TLS12, TLS13$"),
        ({"basic_auth_users": {"prometheus": "secret"}}, "bcrypt"),
        ({"basic_auth_users": {"prometheus": None}}, "basic_auth_users.prometheus: expected text, got nothing"),
    ],
)
def test_a_config_that_we_cannot_honour_is_refused(serve, authority, config, cause):
    with pytest.raises(InputError, match=cause):
        serve(**config)
