"""A setting that names where published files are: a URL, or a local folder. The planner imports this module."""

import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from trajcache.store.paths import user_path


def local_folder(location: str) -> Path | None:
    """The folder that `location` names, or None if its files must be downloaded."""
    if re.match("https?://", location, re.IGNORECASE):
        return None
    if location.lower().startswith("file://"):
        return Path(unquote(urlsplit(location).path))
    return user_path(location)


def url_of(location: str, name: str) -> str:
    parts = urlsplit(location)
    return parts._replace(path=f"{parts.path.rstrip('/')}/{quote(name)}").geturl()


def without_secrets(url: str) -> str:
    """For messages and sidecars: a mirror's URL may hold a password or a token."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url)
