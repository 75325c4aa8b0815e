"""Nobody learns through the sidecar what they could not read. The other users are real, so most of these need root."""

import gzip
import http.client
import json
import os
import pwd
import socket
import struct
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import bcrypt
import pytest

from harness.processes import eventually, loadvane
from harness.sidecar import append, holds, line, sidecar
from loadvane.daemons.sidecar.access import AccessPolicy
from loadvane.daemons.sidecar.permissions import LogPermissions, PermissionTrackingSource
from loadvane.daemons.sidecar.sidecar import Sidecar
from loadvane.daemons.web.client import Client, Peer, is_foreign
from loadvane.daemons.web.replies import ForbiddenError
from loadvane.jobs.settings import JobsConfig, PublishSettings
from loadvane.jobs.sources.sacct import SacctSource
from tests.daemons.sidecar.conftest import Rig
from tests.daemons.test_web import has_ipv6

NOBODY, DAEMON = pwd.getpwnam("nobody"), pwd.getpwnam("daemon")
PATHS = "/", "/metrics", "/api/v1/applications", "/api/v1/estimate?application=align", "/api/v1/runs?application=align"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture
def folder():
    """One that everyone may enter, unlike tmp_path."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def write(path, mode, *numbers):
    append(path, *map(line, numbers))
    path.chmod(mode)
    return path


def socket_of(user, family=socket.AF_INET):
    os.seteuid(user.pw_uid)
    try:
        return socket.socket(family)
    finally:
        os.seteuid(0)


def get_as(user, server, path="/metrics", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    with socket_of(user) as connection.sock:
        connection.sock.settimeout(30)
        connection.sock.connect(("127.0.0.1", server.port))
        connection.request("GET", path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


class WatchingRig(Rig):
    def start(self, *logs):
        self.stop()
        self.permissions = LogPermissions()
        sources = [
            PermissionTrackingSource(log, self.permissions) if isinstance(log, Path) else log
            for log in logs or [self.log]
        ]
        self.sidecar = Sidecar(sources, lambda: self.config, self.state, 1e-3, access=AccessPolicy(self.permissions))

    def admits(self, user):
        self.jobs()
        return not self.permissions.refusal(user and user.pw_uid)


@pytest.fixture
def watching(folder):
    yield (rig := WatchingRig(folder))
    rig.stop()


@as_root
def test_a_private_log_is_served_to_its_owner_and_to_those_let_in(folder):
    log = write(folder / "jobs.log", 0o600, 1, 2)
    with sidecar(folder, log, "--web.allow-user=daemon") as server:
        holds(server, 2)
        for path in PATHS:
            status, text = get_as(NOBODY, server, path)
            assert (status, "--web.allow-user=nobody" in text, str(log) in text) == (403, True, False)
            assert get_as(DAEMON, server, path)[0] == 200
        assert [get_as(NOBODY, server, path)[0] for path in ("/-/healthy", "/-/ready")] == [200, 200]
        log.chmod(0o644)
        eventually(lambda: get_as(NOBODY, server)[0] == 200)
        log.chmod(0o600)
        eventually(lambda: get_as(NOBODY, server)[0] == 403)


@as_root
def test_a_password_or_the_owner_s_choice_lets_anyone_in(folder):
    log = write(folder / "jobs.log", 0o600, 1)
    with sidecar(folder, log, "--web.allow-anyone") as server:
        assert get_as(NOBODY, server, Host="loadvane-jobs.monitoring.svc:19877")[0] == 200
    (folder / "web.yml").write_text(f"basic_auth_users: {{ann: {bcrypt.hashpw(b'x', bcrypt.gensalt(4)).decode()}}}")
    with sidecar(folder, log, "--web.allow-anyone", f"--web.config.file={folder}/web.yml") as server:
        assert get_as(NOBODY, server)[0] == 401
    with sidecar(folder, log, f"--web.config.file={folder}/web.yml") as server:
        assert get_as(NOBODY, server, Authorization="Basic YW5uOng=", Host="proxy.test")[0] == 200


def test_the_owner_needs_no_settings_but_a_foreign_host_is_refused(folder):
    with sidecar(folder, write(folder / "jobs.log", 0o600, 1)) as server:
        holds(server, 1)
        assert {server.get(path).status_code for path in PATHS} == {200}
        assert {server.get(path, headers={"Host": "rebound.test"}).status_code for path in PATHS} == {403}
        assert server.get("/-/ready", headers={"Host": "rebound.test"}).ok


def test_which_hosts_are_foreign():
    ours = "", "localhost:1", "LOCALHOST.", "a.localhost", "127.0.0.1:19877", "[::1]:1", "10.1.2.3", "Login1:19877"
    foreign = "a.test", "localhost.a.test", "127.0.0.1.a.test:1", "login1.a.test", "[", ":"
    assert [host for host in ours + foreign if is_foreign(host, {"login1"})] == list(foreign)


@as_root
@pytest.mark.parametrize(
    ("listening", "asked"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("127.0.0.2", "127.0.0.2"),
        ("127.0.0.1", "::ffff:127.0.0.1"),
        ("::ffff:127.0.0.1", "127.0.0.1"),
        ("::1", "::1"),
    ],
)
def test_the_kernel_names_the_client_s_user_while_its_socket_is_open(listening, asked):
    if ":" in listening + asked and not has_ipv6():
        pytest.skip("no IPv6")
    ours, theirs = (socket.AF_INET6 if ":" in host else socket.AF_INET for host in (listening, asked))
    with (
        socket.create_server((listening, 0), family=ours, dualstack_ipv6=":" in listening) as listener,
        socket_of(NOBODY, theirs) as client,
    ):
        client.connect((asked, listener.getsockname()[1]))
        with listener.accept()[0] as accepted:
            assert (Peer(accepted).uid, Peer(accepted).on_loopback) == (NOBODY.pw_uid, True)
            client.close()
            assert Peer(accepted).uid is None


def acl(*entries):
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@as_root
@pytest.mark.parametrize("folder_mode", [0o755, 0o711, 0o750, 0o705])
def test_permissions_are_judged_as_the_kernel_does(watching, folder_mode):
    def kernel_admits(user):
        if not (child := os.fork()):
            os.setgroups(os.getgrouplist(user.pw_name, user.pw_gid))
            os.setgid(user.pw_gid)
            os.setuid(user.pw_uid)
            os._exit(not os.access(watching.log, os.R_OK))
        return os.waitpid(child, 0)[1] == 0

    os.chown(write(watching.log, 0o600, 1), 0, NOBODY.pw_gid)
    os.chown(watching.folder, 0, DAEMON.pw_gid)
    watching.folder.chmod(folder_mode)
    for named in None, 0, 4:
        if named is not None:
            entries = (1, 6, -1), (2, named, DAEMON.pw_uid), (4, 0, -1), (16, 4, -1), (32, 0, -1)
            os.setxattr(watching.log, "system.posix_acl_access", acl(*entries))
        for mode in 0o600, 0o640, 0o604, 0o644:
            watching.log.chmod(mode)
            for user in NOBODY, DAEMON:
                assert watching.admits(user) == kernel_admits(user), (named, oct(mode), user.pw_name)


def test_a_private_copy_or_file_in_a_folder_counts(watching):
    write(watching.log, 0o644, 1)
    assert watching.admits(None)
    copy = write(watching.folder / "jobs.log.1", 0o600, 2)
    assert not watching.admits(NOBODY)
    copy.chmod(0o644)
    assert watching.admits(NOBODY)
    (inner := watching.folder / "logs/inner").mkdir(parents=True)
    inner.parent.chmod(0o755)
    write(inner / "a.log", 0o644, 3)
    watching.start(inner.parent)
    for mode, admitted in (0o700, False), (0o711, False), (0o755, True):
        inner.chmod(mode)
        assert watching.admits(NOBODY) == admitted


def test_a_link_is_as_private_as_its_target(watching):
    (home := watching.folder / "home").mkdir(0o700)
    watching.log.symlink_to(write(home / "jobs.log", 0o644, 1))
    assert (watching.jobs(), watching.admits(NOBODY)) == (1, False)


@pytest.mark.parametrize("fate", ["deleted", "written over", "no longer followed"])
def test_jobs_stay_private_after_their_log_is_gone(watching, fate):
    log = write(watching.log, 0o600, 1)
    assert watching.jobs() == 1
    watching.stop()
    if fate == "deleted":
        log.unlink()
    elif fate == "written over":
        log.write_text("")
    else:
        log = watching.folder / "other.log"
    watching.start(write(log, 0o644, 2, 3))
    assert (watching.jobs(), watching.admits(NOBODY)) == (3, False)


def test_jobs_from_sacct_stay_private(watching, monkeypatch):
    (program := watching.folder / "sacct").write_text("#!/bin/sh\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(watching.folder))
    watching.start(SacctSource(all_users=True))
    watching.sidecar.step()
    watching.start(write(watching.log, 0o644, 1))
    assert (watching.admits(NOBODY), "sacct" in watching.permissions.refusal(None)) == (False, True)


def test_a_history_of_the_first_release_is_private(watching):
    watching.state.mkdir()
    stored = gzip.decompress(Path(__file__).with_name("version1").joinpath("plain.sqlite.gz").read_bytes())
    (watching.state / "jobs.sqlite").write_bytes(stored)
    write(watching.log, 0o644, 1)
    assert not watching.admits(NOBODY)


def test_only_listed_applications_are_published(rig):
    rig.config = JobsConfig(publish=PublishSettings(applications=frozenset({"align"})))
    append(rig.log, line(1), line(2, "private"))
    rig.jobs()
    assert b"private" not in rig.get("/metrics").body + rig.get("/api/v1/applications").body
    assert [rig.get(f"/api/v1/{path}", application="private").status for path in ("estimate", "runs")] == [404, 404]


def test_the_published_view_is_the_same_whatever_else_the_history_holds(tmp_path_factory):
    questions = [{}, {"user": "bob"}, {"user": "ann", "queue": "long", "arguments": "x"}, {"requested_time": "9h"}]

    def seen(name, user, others):
        rig = Rig(tmp_path_factory.mktemp("view"))
        rig.config = JobsConfig(publish=PublishSettings(applications=frozenset({name, "idle"})))
        append(rig.log, *(line(n, other, user="bob", run_time=31_337, memory=7e10) for n, other in enumerate(others)))
        routes, replies = None, []
        for numbers in range(1000, 1003), range(1003, 1020):
            append(rig.log, *(line(n, name, user=user) for n in numbers))
            rig.jobs()
            routes = rig.sidecar.routes(view="published")
            replies += [routes[path]({"application": name}).body for path in routes]
            for application in name, "idle":
                answers = [routes["/api/v1/estimate"]({"application": application} | one).body for one in questions]
                assert answers[0] == answers[1] == answers[2]
                replies += answers
        answer = json.loads(routes["/api/v1/estimate"]({"application": name}).body)
        assert answer["runs"] == 20
        assert 20 <= answer["needs"]["run_time"]["estimate"] <= 26
        assert f'loadvane_job_runs{{application="{name}"}} 20' in routes["/metrics"]({}).body.decode()
        rig.stop()
        return replies

    assert seen("align", "ann", []) == seen("align", "bob", ["secret", "align2", "ALIGN", "idle2"] * 5)
    assert seen("sample_0101", "ann", []) == seen("sample_0101", "ann", ["sample_0102"] * 5)


def test_the_published_metrics_follow_a_record_that_replaces_another(rig):
    rig.config = JobsConfig(publish=PublishSettings(applications=frozenset({"align"})))
    for fields in {}, {"memory": 2**30}:
        append(rig.log, *(line(n, **fields) for n in range(5)))
        assert rig.jobs() == 5
        metrics = rig.sidecar.routes(view="published")["/metrics"]({}).body
        assert (b'loadvane_job_estimate{application="align",resource="memory"}' in metrics) == bool(fields)


@as_root
@pytest.mark.parametrize("flags", [[], ["--web.allow-anyone"]])
def test_a_list_publishes_its_applications_to_all_and_nothing_of_their_users(folder, flags):
    log = write(folder / "jobs.log", 0o600)
    append(log, line(1, user="bob"), line(2, "secret", user="bob", memory=7e10))
    (folder / "jobs.yml").write_text("publish: {applications: [align]}")
    with sidecar(folder, log, f"--config.file={folder}/jobs.yml", *flags) as server:
        holds(server, 2)
        question = "/api/v1/estimate?application=align&user=bob"
        answer = json.loads(get_as(NOBODY, server, question)[1])
        assert (answer["runs"], answer["user_runs"], "memory" in answer["needs"]) == (1, 0, False)
        assert server.get(question).json()["user_runs"] == 1
        assert get_as(NOBODY, server, "/api/v1/runs?application=secret")[0] == 404
        metrics = get_as(NOBODY, server)[1]
        assert ('application="align"' in metrics, "loadvane_job_log_up" in metrics) == (True, bool(flags))


@pytest.mark.parametrize(("mode", "status"), [(0o600, 403), (0o644, 200)])
def test_a_client_on_another_machine_gets_what_all_users_could_read(watching, mode, status):
    write(watching.log, mode, 1)
    watching.jobs()
    client = Client(SimpleNamespace(uid=None, on_loopback=False), authenticated=False, foreign_host=True)
    with pytest.raises(ForbiddenError, match="password") if status == 403 else nullcontext():
        assert b"align" in watching.sidecar.routes_for(client)["/metrics"]({}).body


def test_flags_that_cannot_be_meant_are_refused():
    check = "jobs", "serve", "--sacct.all-users", "--config.check"
    assert loadvane(*check).returncode == 0
    for flag, cause in ("--web.allow-anyone", "publish.applications"), ("--web.allow-user=no one", "no user 'no one'"):
        refusal = loadvane(*check, flag)
        assert (refusal.returncode, cause in refusal.stderr) == (2, True)
