"""What each client of the sidecar is shown."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from loadvane.common.users import user_name
from loadvane.daemons.sidecar.permissions import LogPermissions
from loadvane.daemons.web.client import Client
from loadvane.daemons.web.replies import ForbiddenError

# With "published", a client sees only publish.applications. With "all metrics", that holds only for the API.
View = Literal["all", "all metrics", "published"]


@dataclass(frozen=True)
class AccessPolicy:
    permissions: LogPermissions
    allowed_users: Collection[int] = ()
    allow_anyone: bool = False

    def view(self, client: Client, has_list: bool) -> View:
        """`has_list` says whether publish.applications is set. Raises ForbiddenError for a client that gets nothing."""
        if client.authenticated or (self.allow_anyone and not has_list):
            return "all"
        if client.foreign_host and client.peer.on_loopback and not self.allow_anyone:
            raise ForbiddenError(
                "the Host header does not name this machine: ask for localhost or 127.0.0.1. Behind a proxy, "
                "require a password in --web.config.file"
            )
        if not self.permissions.refusal(None):
            return "all"
        # With an unknown Host header, a web page may have sent the request through the user's browser.
        uid = None if client.foreign_host else client.peer.uid
        if uid in (0, os.geteuid(), *self.allowed_users) or not (cause := self.permissions.refusal(uid)):
            return "all"
        if has_list:
            return "all metrics" if self.allow_anyone else "published"
        if uid is None:
            raise ForbiddenError(
                f"{cause}, or we cannot tell who you are. On the sidecar's machine, ask 127.0.0.1. For other machines, "
                "its owner can require a password in --web.config.file, list publish.applications in --config.file, "
                "or add --web.allow-anyone"
            )
        raise ForbiddenError(
            f"{cause}. The sidecar's owner can let you in with --web.allow-user={user_name(uid)}, "
            "or list publish.applications in --config.file"
        )
