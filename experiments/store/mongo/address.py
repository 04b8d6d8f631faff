"""Where a database is. An address prints without its password."""

import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from mlcore.errors import InputError

URL_VARIABLE = "EXPERIMENTS_MONGO_URL"
DEFAULT_HOSTS = "localhost:27017"
DEFAULT_DATABASE = "sacred"
DEFAULT_COLLECTION = "runs"
CONNECT_MILLISECONDS = 1500

# These make a client give up soon, where pymongo's defaults would keep a command waiting.
_CLIENT_OPTIONS: dict[str, Any] = {
    "serverSelectionTimeoutMS": CONNECT_MILLISECONDS,
    "connectTimeoutMS": CONNECT_MILLISECONDS,
    "socketTimeoutMS": 30_000,
    "serverMonitoringMode": "poll",  # a polling client asks again soon after an error
}

# A database and an optional collection, such as `sacred` or `sacred.mine`.
_NAMES = r"""
    (?P<database> [^\s/\\."$:@?!]{1,63} )
    ( \. (?P<collection> [^\s/$:@?!]+ ) )?
"""
# What Sacred allows after the names, as in sacred.mine:7!5
_SACRED_ENDING = r"""
    (?(collection) ( : (?P<overwrite> \d+ ) )? )  # an id to overwrite, only after a collection
    ( ! (-?\d+)? )?  # the observer's priority; ignored, as the run folder is always written first
"""
# mongodb://me:secret@host:27017/sacred?authSource=admin
_URL_FORM = re.compile(
    rf"""
    (?P<scheme> mongodb (\+srv)? :// )
    (?P<login> [^/@]* @ )?
    (?P<hosts> [^/@?]+ )
    ( / ({_NAMES})? )?
    ( \? (?P<options> [^@]* ) )?
    """,
    re.VERBOSE,
)
# host:27017, or host:27017:sacred
_HOST_FORM = re.compile(
    rf"""
    (?P<hosts>
        ( [\w.-]+ | \[ [0-9a-f:]+ \] )  # a name, or an IPv6 address in brackets
        : \d+
    )
    ( : {_NAMES} {_SACRED_ENDING} )?
    """,
    re.VERBOSE,
)
# sacred, with no host: a database on localhost
_LOCAL_FORM = re.compile(_NAMES + _SACRED_ENDING, re.VERBOSE)

# Where the details begin in one of pymongo's messages.
_START_OF_DETAILS = re.compile(r" \(configured timeouts|, Timeout: |, full error")


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)  # as it was given, with any password
    database: str
    collection: str
    label: str  # such as localhost:27017/sacred; also this database's key in a run's mongo.json
    argument: str  # the value for -m, with no password; empty if the environment gave the address

    def __str__(self) -> str:
        return self.label

    def connect(self, listener: Any = None) -> Any:
        """A client that gives up soon, unless the URL sets its own limits."""
        from pymongo import MongoClient

        options = {}
        for name, value in _CLIENT_OPTIONS.items():
            is_set_by_url = f"{name.lower()}=" in self.url.lower()
            if not is_set_by_url:
                options[name] = value
        listeners = [listener] if listener else []
        return MongoClient(self.url, event_listeners=listeners, **options)

    def url_with_database(self) -> str:
        """A URL that names the database too, for a program that takes nothing but a URL."""
        parts = _parts(self.url)
        options = [parts["options"]] if "options" in parts else []
        if _defaults_to_admin_login(self.url):
            # Without this, MongoDB would look for the user's account in the database that we add.
            options.append("authSource=admin")
        server = parts["scheme"] + parts.get("login", "") + parts["hosts"]
        query = "&".join(options)
        return f"{server}/{quote(self.database)}?{query}".rstrip("?")


def configured_address(argument: str | None) -> Address | None:
    """The database of `-m`, or else of the environment. None if neither names one."""
    from_environment = argument is None
    text = os.environ.get(URL_VARIABLE) if from_environment else argument
    if not text:
        return None
    return parse_address(text.strip(), from_environment)


def parse_address(text: str, from_environment: bool = False) -> Address:
    """The address written as HOST:PORT:DB, HOST:PORT, DB (on this machine), or a URL.

    DB may be DB.COLLECTION.
    """
    parts = _parts(text)
    if not parts:
        raise _invalid_address(from_environment)
    if "overwrite" in parts:
        raise InputError(
            f"-m cannot overwrite run {parts['overwrite']}: each run gets a new database entry"
        )
    hosts = parts.get("hosts", DEFAULT_HOSTS)
    url = text if "scheme" in parts else f"mongodb://{hosts}"
    if _pymongo_refuses(url):
        raise _invalid_address(from_environment)

    database = unquote(parts.get("database", DEFAULT_DATABASE))
    collection = unquote(parts.get("collection", DEFAULT_COLLECTION))
    label = f"{hosts}/{database}"
    if collection != DEFAULT_COLLECTION:
        label += f".{collection}"
    login = parts.get("login", "")
    argument = "" if from_environment else _without_password(text, login)
    return Address(url, database, collection, label, argument)


def cause_of(error: BaseException) -> str:
    """The gist of one of pymongo's long messages."""
    gist, *_ = _START_OF_DETAILS.split(str(error))
    return gist or type(error).__name__


def _parts(text: str) -> dict[str, str]:
    """The parts of an address, such as {"hosts": "host:27017", "database": "sacred"}.

    The dict is empty if the text has none of the three forms.
    """
    for form in (_URL_FORM, _HOST_FORM, _LOCAL_FORM):
        if match := form.fullmatch(text):
            return {name: part for name, part in match.groupdict().items() if part}
    return {}


def _invalid_address(from_environment: bool) -> InputError:
    """A refusal with neither the address nor pymongo's message: either may hold the password."""
    source = f"${URL_VARIABLE}" if from_environment else "-m"
    return InputError(
        f"{source} must be HOST:PORT:DB or a valid mongodb:// URL, "
        "with any of @ : / ? % in the password percent-encoded"
    )


def _pymongo_refuses(url: str) -> bool:
    from pymongo import errors, uri_parser

    if url.startswith("mongodb+srv://"):
        return False  # parsing it would wait for DNS, so it is checked only on connecting
    try:
        uri_parser.parse_uri(url)
    except (errors.PyMongoError, ValueError, OSError):
        return True
    return False


def _defaults_to_admin_login(url: str) -> bool:
    """Whether the user's account is looked up in `admin` only because the URL names no database."""
    from pymongo import uri_parser

    parsed = uri_parser.parse_uri(url)
    options = {name.lower(): value for name, value in parsed["options"].items()}
    if not parsed["username"] or parsed["database"] or "authsource" in options:
        return False
    mechanism = options.get("authmechanism", "DEFAULT")
    return mechanism.startswith(("SCRAM", "DEFAULT"))  # the others use accounts outside MongoDB


def _without_password(text: str, login: str) -> str:
    """The address with its `login`, such as me:secret@, changed to me:PASSWORD@."""
    masked_login = re.sub(":.*", ":PASSWORD@", login)
    return text.replace(login, masked_login, 1)
