"""The portal's settings."""

import os
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from popassess.core.errors import InputError

SHORTEST_PROXY_SECRET = 20


@dataclass(frozen=True)
class Settings:
    url: str = ""  # at which staff reach the portal
    proxy_secret: str = field(default="", repr=False)  # empty: no proxy is trusted
    proxy_user_header: str = "X-Remote-User"
    database_url: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if 0 < len(self.proxy_secret) < SHORTEST_PROXY_SECRET:
            raise InputError(
                f"POPASSESS_PROXY_SECRET has fewer than {SHORTEST_PROXY_SECRET} characters.",
                "Make one with `openssl rand -hex 32`.",
            )
        if self.url and not self.url.startswith(("http://", "https://")):
            raise InputError("POPASSESS_PORTAL_URL must start with https:// or http://.")

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            url=os.environ.get("POPASSESS_PORTAL_URL", "").strip(),
            proxy_secret=os.environ.get("POPASSESS_PROXY_SECRET", "").strip(),
            proxy_user_header=os.environ.get("POPASSESS_PROXY_USER_HEADER", "").strip()
            or cls.proxy_user_header,
        )

    @property
    def base(self) -> str:
        """The path below which a proxy publishes the portal; empty at the top."""
        return urlsplit(self.url).path.rstrip("/")
