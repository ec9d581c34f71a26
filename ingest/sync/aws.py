"""Where S3 is and how to sign in, from the variables and files that AWS's own tools read.

pyarrow's S3FileSystem signs and sends every request, but its search for settings is not used. That
search asks the instance-metadata address, cannot tell us that it found no key, and does not say
which server it chose. So the settings are read here, and it searches only if the user allows it.
"""

import configparser
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from eventlog.errors import InvalidInputError

NO_METADATA = "AWS_EC2_METADATA_DISABLED"
DEFAULT_REGION = "us-east-1"


@dataclass(frozen=True)
class Access:
    scheme: str
    host: str | None  # with its port; None is AWS itself
    region: str
    key: str | None = field(repr=False)  # None leaves the search to the SDK
    secret: str | None = field(repr=False)
    token: str | None = field(repr=False)

    @property
    def server(self) -> str:
        return f"{self.scheme}://{self.host}" if self.host else f"AWS in {self.region}"


def find_access(endpoint: str | None) -> Access:
    profile = _profile()
    endpoint = (
        endpoint
        or _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        or profile.get("endpoint_url")
    )
    scheme, host = _split_endpoint(endpoint) if endpoint else ("https", None)
    region = _variable("AWS_REGION", "AWS_DEFAULT_REGION") or profile.get("region")
    return Access(scheme, host, region or DEFAULT_REGION, *_credentials(profile))


def _credentials(profile: dict[str, str]) -> tuple[str | None, str | None, str | None]:
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    key, secret, token = map(_variable, names)
    if not (key or secret):
        key, secret, token = (profile.get(name.lower()) or None for name in names)
    if key and secret:
        return key, secret, token
    if key or secret:
        raise InvalidInputError(f"the S3 credentials lack {names[1] if key else names[0]}")
    if os.environ.get(NO_METADATA, "").lower() == "false":
        return None, None, None
    raise InvalidInputError(
        f"there are no S3 credentials: set {names[0]} and {names[1]}, or AWS_PROFILE; "
        f"{NO_METADATA}=false allows single sign-on and this machine's role"
    )


def _split_endpoint(endpoint: str) -> tuple[str, str]:
    # The value is never quoted: it may hold a password.
    wrong = InvalidInputError(
        "the S3 endpoint must look like https://host or http://host:port, "
        "without credentials or a path"
    )
    try:
        url = urlsplit(endpoint if "://" in endpoint else f"https://{endpoint}")
        is_plain = url.port != 0 and "@" not in url.netloc and url.path in ("", "/")
    except ValueError:
        raise wrong from None
    if not (is_plain and url.hostname and url.scheme in ("http", "https")) or url.query:
        raise wrong
    return url.scheme, url.netloc


def _profile() -> dict[str, str]:
    chosen = _variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
    name = chosen or "default"
    config = _read(_variable("AWS_CONFIG_FILE") or "~/.aws/config")
    credentials = _read(_variable("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials")
    places = ((config, name), (config, f"profile {name}"), (credentials, name))
    sections = [file[section] for file, section in places if file.has_section(section)]
    if chosen and not sections:
        raise InvalidInputError(f"there is no AWS profile named {chosen!r}")
    values = {key: value for section in sections for key, value in section.items()}
    # A profile may keep its S3 settings in a section of their own, as indented lines.
    nested = config.get(f"services {values.get('services')}", "s3", fallback=values.get("s3", ""))
    for key, _, value in (line.partition("=") for line in nested.splitlines()):
        if key.strip() == "endpoint_url":
            values["endpoint_url"] = value.strip()
    return values


def _read(path: str) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(os.path.expanduser(path), "utf-8-sig")
    except (configparser.Error, UnicodeError):
        # The parser's message would quote the line, and with it a secret.
        raise InvalidInputError(f"{path} is not a valid AWS settings file") from None
    return parser


def _variable(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)
