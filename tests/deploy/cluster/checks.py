"""What must hold in every mode."""

from contextlib import contextmanager

from tests.deploy.cluster.access import CommandError

LEARNED = 'loadvane_learned_seconds{signal="load_avg"}'
RUNS = 'loadvane_job_runs{application="align"}'
PEAK_MEMORY = "cd /sys/fs/cgroup; cat memory.peak 2>/dev/null || cat memory/memory.max_usage_in_bytes"


@contextmanager
def running(release, reads_prometheus=False):
    """Installed, Ready, discovered, scraped, and passing `helm test`."""
    with release.scraped():
        try:
            release.deploy({"prometheus": {"url": release.prometheus.url}} if reads_prometheus else None)
            release.value(f'load_avg_predicted{{job="loadvane",instance="{release.cluster.node}",horizon="1m"}}')
            say(f"Ready, and scraped as instance={release.cluster.node}")
            passes, output = release.helm_test()
            assert passes, output
            say("helm test passes")
            yield release
        except (AssertionError, CommandError):
            print(release.describe())
            raise


def check_upgrade(release, log=None):
    """A change of config reaches new pods, which know what the old ones had learned."""
    release.value("loadvane_load5")
    changes = {"node": {"config": {"publish": ["methods", "errors", "intervals", "windows"]}}}
    if log:
        release.value(f"{RUNS} == 20")
        log.replace(5)  # the first twenty are now in the history alone
        changes["jobs"] = {"config": {"estimates": {"miss_rate": 0.01}}}
    check_learning_kept(release, changes)
    release.value("absent(loadvane_load5)")
    if log:
        release.value("loadvane_job_bound_target_miss_ratio == 0.01")
        release.value(f"{RUNS} == 25")
        say("the job history has the 20 runs from before the upgrade and the 5 in today's log")
    for pod in release.items("pods"):
        assert not any(container["restartCount"] for container in pod["status"]["containerStatuses"]), pod["status"]
    peak = int(release.kubectl("exec", "daemonset/loadvane-node", "--container=node", "--", "sh", "-c", PEAK_MEMORY))
    say(f"the new config is in force, nothing crashed, and the exporter's container peaked at {peak >> 20} MiB")


def check_learning_kept(release, changes):
    """Upgrades. Only a new process counts, and only for what it cannot have learned in its own life."""
    start = 'process_start_time_seconds{job="loadvane"}'
    before, old_start = release.value(f"{LEARNED} >= 45"), release.value(start)
    release.deploy(changes)
    age = f"(timestamp({start}) - ({start} > {old_start + 1}))"
    inherited = release.value(f"{LEARNED} - on (job, instance) {age} > {before / 2}")
    say(f"the old pod had learned {before:.0f} s; the new one knows {inherited:.0f} s more than its own age")


def check_refused(release, advice):
    try:
        release.deploy()
    except CommandError as error:
        refusal = str(error)
    else:
        refusal = "it was installed"
    assert advice in refusal, refusal
    say("the default values are refused here, with advice")


def say(fact):
    print(f"  ok: {fact}", flush=True)
