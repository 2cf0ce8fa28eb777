"""Detecting credential files by their path or their first bytes."""

import fnmatch
import os
import re
from itertools import pairwise
from pathlib import Path, PurePath

# Each pattern matches consecutive path components, so it also covers a directory's content.
_PATH_PATTERNS = (
    *(".env*", "*.env", ".git", ".git-credentials", "git/credentials", "gh/hosts.yml"),
    *(".netrc", "_netrc", ".pgpass", ".my.cnf", ".htpasswd", ".vault-token"),
    *(".ssh", ".gnupg", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("*.key", "key.pem", "*[-_.]key.pem", "priv*.pem", "*.ppk"),
    *("*.p12", "*.pfx", "*.jks", "*.keystore"),
    *(".aws", ".s3cfg", ".boto", ".azure", ".oci", "rclone.conf", ".databrickscfg"),
    *(".config/gcloud", "gcloud/*credentials*", "gcloud/access_tokens.db"),
    *("*credentials.json", "client_secret*.json", "service[-_]account*.json"),
    *(".kube", "kubeconfig", "*.kubeconfig", ".terraformrc", "credentials.tfrc.json"),
    *(".docker/config.json", ".dockercfg", "containers/auth.json"),
    *(".npmrc", ".pypirc", ".cargo/credentials*", ".gem/credentials", ".m2/settings.xml"),
    *("kaggle.json", "*huggingface/*token", "*huggingface/stored_tokens"),
    *("secrets.toml", "secrets.json", "secrets.y*ml", "credentials.y*ml"),
    *("token.json", "*accesskeys.csv", ".yarnrc.yml", ".authinfo", "*.tfvars"),
)
_NAME_PATTERN = re.compile(
    "|".join(fnmatch.translate(pattern) for pattern in _PATH_PATTERNS if "/" not in pattern)
)
_PARENT_AND_NAME_PATTERNS = [pattern.split("/") for pattern in _PATH_PATTERNS if "/" in pattern]

_HEADER_BYTES = 64 * 1024
# Key material must follow the header, so that source code that only quotes a header is kept.
_PEM_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn])+[A-Za-z0-9+/]"
)
_OTHER_PRIVATE_KEY = re.compile(
    rb"\W*(?:PuTTY-User-Key-File-\d|---- BEGIN SSH2 ENCRYPTED PRIVATE KEY)"
)
_GOOGLE_LOGIN_TYPE = re.compile(rb'"type"\s*:\s*"(?:service_account|authorized_user)"')
_GOOGLE_LOGIN_SECRET = re.compile(rb'"(?:private_key|refresh_token)"\s*:\s*"[^"]')
_MAX_SYMLINK_DEPTH = 40


def is_credential_file(path: Path, root: Path) -> bool:
    """Return whether the file or directory `path`, which is under `root`, holds credentials."""
    return has_credential_name(path, root) or (path.is_file() and has_credential_header(path))


def has_credential_name(path: Path, root: Path) -> bool:
    """Check `path` and each symlink target on the way to it, except for the parents of `root`."""
    # A directory of this name may be a source package.
    is_login_file = path.name.lower() == "credentials" and path.is_file()
    if is_login_file or is_credential_path(path.relative_to(root)):
        return True
    real_root, target = root.resolve(), path.parent.resolve() / path.name
    for _ in range(_MAX_SYMLINK_DEPTH):
        real_target = Path(os.path.realpath(target.parent), target.name)
        for alias in {target, real_target}:
            if is_credential_path(os.path.relpath(alias, real_root)):
                return True
        if not target.is_symlink():
            break
        target = real_target.parent / target.readlink()
    return False


def is_credential_path(relative_path: str | PurePath) -> bool:
    """Return whether `relative_path` is, or is under, a usual credential path, in any case."""
    parts = [part.lower() for part in PurePath(relative_path).parts]
    return any(map(_NAME_PATTERN.match, parts)) or any(
        fnmatch.fnmatchcase(parent, parent_pattern) and fnmatch.fnmatchcase(name, name_pattern)
        for parent, name in pairwise(parts)
        for parent_pattern, name_pattern in _PARENT_AND_NAME_PATTERNS
    )


def has_credential_header(path: Path) -> bool:
    with path.open("rb") as file:
        return is_credential_content(file.read(_HEADER_BYTES))


def is_credential_content(content: bytes) -> bool:
    """Return whether the start of `content` holds a private key or a Google Cloud login."""
    # Without its NUL bytes, ASCII that PowerShell saved as UTF-16 matches too.
    header = content[:_HEADER_BYTES].replace(b"\0", b"")
    return bool(
        _PEM_PRIVATE_KEY.search(header)
        or _OTHER_PRIVATE_KEY.match(header)
        or (_GOOGLE_LOGIN_TYPE.search(header) and _GOOGLE_LOGIN_SECRET.search(header))
    )
