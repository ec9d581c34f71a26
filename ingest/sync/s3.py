"""A remote under a prefix of an S3-compatible bucket."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from eventlog.errors import InvalidInputError
from ingest.sync.aws import NO_METADATA, Access, find_access
from ingest.sync.remote import Stamp

SCHEME = "s3://"
CONNECT_SECONDS = 4
REQUEST_SECONDS = 20
ATTEMPTS = 2

_BUCKET = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_SDK_ERROR = re.compile(r"AWS Error (.+?) during \w+ operation: (.*)")
_REFUSALS = ("ACCESS_DENIED", "INVALID_ACCESS_KEY_ID", "SIGNATURE_DOES_NOT_MATCH", "status 403")


class S3Remote:
    def __init__(self, url: str, endpoint: str | None = None) -> None:
        """Makes no request yet."""
        self._root = _bucket_and_prefix(url)
        self._bucket = self._root.partition("/")[0]
        self._access = find_access(endpoint)
        os.environ.setdefault(NO_METADATA, "true")  # read when the SDK starts
        from pyarrow import fs

        if not hasattr(fs, "ensure_s3_initialized"):
            raise InvalidInputError("this build of pyarrow has no support for S3")
        host = self._access.host
        self._files = fs.S3FileSystem(
            access_key=self._access.key,
            secret_key=self._access.secret,
            session_token=self._access.token,
            region=self._access.region,
            scheme=self._access.scheme,
            endpoint_override=host,
            tls_ca_file_path=os.environ.get("AWS_CA_BUNDLE") or None,
            connect_timeout=CONNECT_SECONDS,
            request_timeout=REQUEST_SECONDS,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=ATTEMPTS),
            allow_delayed_open=True,  # one request for a small file, not a multipart upload
            background_writes=False,
        )

    def __str__(self) -> str:
        return SCHEME + self._root

    def top_names(self) -> set[str]:
        return {name.rstrip("/") for name in self._find("", recursive=False)}

    def create(self) -> None:
        """A prefix needs no creating. Some servers would create a mistyped bucket, though."""
        from pyarrow import fs

        try:
            found = self._files.get_file_info(self._bucket)
        except OSError:  # credentials for one prefix may not ask about the bucket
            return
        if found.type == fs.FileType.NotFound:
            raise _no_bucket(self._access, self._bucket)

    def stamps(self, prefix: str) -> Mapping[str, Stamp]:
        found = self._find(prefix, recursive=True).items()
        return {name: Stamp(file.size, file.mtime_ns) for name, file in found if file.is_file}

    def list(self, prefix: str) -> Mapping[str, int]:
        return {name: stamp.size for name, stamp in self.stamps(prefix).items()}

    def read(self, name: str) -> bytes:
        with self._failures(), self._files.open_input_file(f"{self._root}/{name}") as file:
            return bytes(file.read())

    def read_start(self, name: str, size: int) -> bytes:
        with self._failures(), self._files.open_input_file(f"{self._root}/{name}") as file:
            return bytes(file.read(min(size, file.size())))

    def write(self, name: str, content: bytes) -> None:
        path = f"{self._root}/{name}"
        with self._failures(), self._files.open_output_stream(path, compression=None) as file:
            file.write(content)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._failures():
            self._files.delete_file(f"{self._root}/{name}")

    def _find(self, prefix: str, *, recursive: bool) -> dict[str, Any]:
        from pyarrow import fs

        folder = f"{self._root}/{prefix}".rstrip("/")
        with self._failures():
            found = self._files.get_file_info(fs.FileSelector(folder, True, recursive))
        return {file.path[len(self._root) + 1 :]: file for file in found}

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except (OSError, ValueError) as error:
            # Without its cause, which may quote the access key.
            raise _explained(str(error), self._access, self._bucket) from None


def _bucket_and_prefix(url: str) -> str:
    bucket, *folders = url[len(SCHEME) :].rstrip("/").split("/")
    # The URL is never quoted: other tools accept credentials in it.
    if not _BUCKET.fullmatch(bucket) or "?" in url or {"", ".", ".."} & set(folders):
        raise InvalidInputError(
            "an S3 remote looks like s3://bucket/prefix; "
            "credentials belong in the AWS variables, and a server's address in --endpoint"
        )
    return "/".join([bucket, *folders])


def _no_bucket(access: Access, bucket: str) -> OSError:
    return OSError(f"{access.server} has no bucket {bucket!r}; create it first")


def _explained(message: str, access: Access, bucket: str) -> OSError:
    message = message.strip().partition("\n")[0]
    for secret in filter(None, (access.token, access.secret, access.key)):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "...", message)
    match = _SDK_ERROR.search(message)
    kind, detail = match.groups() if match else ("", message)
    server = access.server
    if kind in ("NO_SUCH_KEY", "RESOURCE_NOT_FOUND"):  # deleted while it was being read
        return FileNotFoundError(detail)
    if kind == "NO_SUCH_BUCKET":
        return _no_bucket(access, bucket)
    if kind == "NETWORK_CONNECTION":
        return OSError(f"{server} is unreachable ({detail})")
    if any(refusal in kind for refusal in _REFUSALS):
        return OSError(f"{server} refused the credentials, or they lack a permission ({kind})")
    return OSError(f"{server} answered {kind}: {detail}" if kind else detail)
