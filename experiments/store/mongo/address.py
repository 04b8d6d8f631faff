"""Where a database is. An address prints without its password."""

import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from mlcore.errors import InputError

URL_VARIABLE = "EXPERIMENTS_MONGO_URL"
DEFAULT_DATABASE = "sacred"
CONNECT_MILLISECONDS = 1500

_NAMES = r"(?P<database>[^\s/\\.\"$:@?!]{1,63})(\.(?P<collection>[^\s/$:@?!]+))?"
_URL = re.compile(
    rf"(?P<scheme>mongodb(\+srv)?://)(?P<login>[^/@]*@)?(?P<hosts>[^/@?]+)(/({_NAMES})?)?(\?(?P<options>[^@]*))?"
)
# Sacred's forms. Its priority orders observers, and here the folder always comes first.
_HOST, _ENDING = (
    r"(?P<hosts>([\w.-]+|\[[0-9a-f:]+\]):\d+)",
    r"(?(collection)(:(?P<overwrite>\d+))?)(!(-?\d+)?)?",
)
_SHORT, _LOCAL = re.compile(rf"{_HOST}(:{_NAMES}{_ENDING})?"), re.compile(_NAMES + _ENDING)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)  # as it was given, with any password
    database: str
    collection: str
    label: str  # hosts and database: the name under which a run folder notes its id there
    argument: str  # how to name it on a command line; empty if the environment does

    def __str__(self) -> str:
        return self.label

    def connect(self, listener: Any = None) -> Any:
        """A client that gives up soon, unless the URL sets its own limits."""
        from pymongo import MongoClient

        limits: dict[str, Any] = dict.fromkeys(
            ["serverSelectionTimeoutMS", "connectTimeoutMS"], CONNECT_MILLISECONDS
        )
        limits |= {
            "socketTimeoutMS": 30_000,
            "serverMonitoringMode": "poll",
        }  # which asks again soon after an error
        limits = {
            name: value
            for name, value in limits.items()
            if f"{name.lower()}=" not in self.url.lower()
        }
        return MongoClient(self.url, event_listeners=[listener] if listener else [], **limits)

    def url_with_database(self) -> str:
        """For a program that takes nothing but a URL. Naming the database must not move the user's account there."""
        from pymongo import uri_parser

        parts, parsed = _parts(self.url), uri_parser.parse_uri(self.url)
        options = {name.lower(): value for name, value in parsed["options"].items()}
        is_in_admin = parsed["username"] and not parsed["database"] and "authsource" not in options
        is_in_admin = is_in_admin and options.get("authmechanism", "SCRAM").startswith(
            ("SCRAM", "DEFAULT")
        )
        query = "&".join(
            filter(None, [parts.get("options"), "authSource=admin" * bool(is_in_admin)])
        )
        return f"{parts['scheme']}{parts.get('login', '')}{parts['hosts']}/{quote(self.database)}?{query}".rstrip(
            "?"
        )


def configured_address(argument: str | None) -> Address | None:
    """The database of `-m`, or else of the environment."""
    text = os.environ.get(URL_VARIABLE) if argument is None else argument
    return parse_address(text.strip(), from_environment=argument is None) if text else None


def parse_address(text: str, from_environment: bool = False) -> Address:
    """HOST:PORT:DB, HOST:PORT, DB (on this machine), or a URL. DB may be DB.COLLECTION."""
    refusal = InputError(  # without the text, or pymongo's message: either may hold the password
        f"{'$' + URL_VARIABLE if from_environment else '-m'} must be HOST:PORT:DB or a valid mongodb:// URL, "
        "with any of @ : / ? % in the password percent-encoded"
    )
    if not (parts := _parts(text)):
        raise refusal
    if "overwrite" in parts:
        raise InputError(
            f"-m cannot overwrite run {parts['overwrite']}: each run gets a copy of its own"
        )
    hosts, database = (
        parts.get("hosts", "localhost:27017"),
        unquote(parts.get("database", DEFAULT_DATABASE)),
    )
    url, login = text if "scheme" in parts else f"mongodb://{hosts}", parts.get("login", "")

    from pymongo import errors, uri_parser

    try:
        if url.startswith(
            "mongodb://"
        ):  # one with +srv would wait for DNS, so it is read on connecting
            uri_parser.parse_uri(url)
    except (errors.PyMongoError, ValueError, OSError):
        raise refusal from None
    argument = (
        "" if from_environment else text.replace(login, re.sub(":.*", ":PASSWORD@", login), 1)
    )
    collection = unquote(parts.get("collection", "runs"))
    label = f"{hosts}/{database}" + f".{collection}" * (collection != "runs")
    return Address(url, database, collection, label, argument)


def _parts(text: str) -> dict[str, str]:
    match = _URL.fullmatch(text) or _SHORT.fullmatch(text) or _LOCAL.fullmatch(text)
    return {name: part for name, part in match.groupdict().items() if part} if match else {}


def cause_of(error: BaseException) -> str:
    """The gist of one of pymongo's long messages."""
    return (
        re.split(r" \(configured timeouts|, Timeout: |, full error", str(error))[0]
        or type(error).__name__
    )
