"""A real Alertmanager on loopback, which keeps alerts and sends them nowhere."""

from harness.processes import Server
from harness.programs import need


class Alertmanager(Server):
    def __init__(self, folder):
        (folder / "alertmanager.yml").write_text("{route: {receiver: none}, receivers: [{name: none}]}")
        flags = "--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="
        super().__init__(need("alertmanager", "prometheus-alertmanager"), *flags, cwd=folder)

    def alerts(self):
        return self.get("/api/v2/alerts").json()
