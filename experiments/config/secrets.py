"""What looks like a password or a key, and so must not be passed on."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

MASK = "PASSWORD"
_BYTES_TO_LOOK_AT = 2**16  # a file with a private key is smaller than this

# The `://user:secret@` of a URL, unless it is masked already. Group 1 is `://user:`.
_LOGIN = re.compile(r"(://[^\s:/@]*:)(?!PASSWORD@)[^\s/]+@")
# The `user:secret@` and the `?token=abc` of https://user:secret@host/repo?token=abc
_LOGIN_OR_QUERY = re.compile(r"(?<=://).*@|\?.*")
# Tokens are listed by kind, since some, such as a language model's `pad_token`, are no secret.
_SECRET_WORD = r"""
    pass(word|wd|phrase) | pwd | secret | credentials? | service[-_]?account
    | (api|access|secret|private|license)[-_]?key
    | (api|access|auth|bearer|bot|github|hf|hub|refresh|slack|wandb)[-_]?token
"""
# A setting's name that ends in a secret word, such as `db_password`, or that is just `token`.
_SECRET_NAME = re.compile(rf"(^|[-_.]) ({_SECRET_WORD}) $ | ^token$", re.IGNORECASE | re.VERBOSE)
_SECRET_VARIABLE = re.compile(r"[A-Z0-9_]+_(TOKEN|KEY)")  # as in `env MY_TOKEN=...`
_SETTINGS_SUFFIXES = (".cfg", ".conf", ".ini", ".json", ".toml", ".yaml", ".yml")
# Such as `password: abc` or `"api_key": "abc"`, but not `password: null`.
_SECRET_SETTING = re.compile(
    rf"""(\b|_) ({_SECRET_WORD}) ["']? [ ]* [:=] [ ]* ["']? (?!null|none|false|true) \w""",
    re.IGNORECASE | re.VERBOSE,
)
# Such as secrets.yaml, token.json, id_rsa or server.pem.
_SECRET_FILE_NAME = re.compile(
    rf"""
    (^|[-_.]) ({_SECRET_WORD})s? ([-_.]|$)
    | ^token(\.|$) | ^id_(rsa|dsa|ecdsa|ed25519) | ^kaggle\.json$
    | \.(pem|key|p12|pfx|jks|keystore|kdbx|ppk|env)$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SACREDS_OPTIONS = (
    "--beat-interval",
    "--beat_interval",
    "--capture",
    "--comment",
    "--debug",
    "--enforce_clean",
    "--file_storage",
    "--force",
    "--help",
    "--id",
    "--loglevel",
    "--mongo_db",
    "--name",
    "--pdb",
    "--print-config",
    "--print_config",
    "--priority",
    "--queue",
    "--s3",
    "--sql",
    "--tiny_db",
    "--unobserved",
)
# The first line of a PEM key, or a JSON member such as `"private_key":`.
_PRIVATE_KEY = re.compile(rb'-----BEGIN [A-Z ]*PRIVATE KEY|"(private_key|client_secret)"\s*:')


def url_without_secrets(url: str) -> str:
    """A git remote without its login and query. Either can hold a token."""
    return _LOGIN_OR_QUERY.sub("", url)


def masked_command(words: Sequence[str]) -> list[str]:
    """The command's words, with passwords masked in URLs and after options such as --api-key."""
    masked = []
    previous = ""
    for word in words:
        name, equals, _ = word.partition("=")
        follows_secret_option = previous.startswith("--") and _is_secret_name(previous)
        is_next_option = word.startswith("-")
        has_secret_name = _is_secret_name(name) or _SECRET_VARIABLE.fullmatch(name)
        if follows_secret_option and not is_next_option:
            masked.append(MASK)
        elif equals and has_secret_name:
            masked.append(f"{name}={MASK}")
        else:
            masked.append(_LOGIN.sub(rf"\1{MASK}@", word))
        previous = word
    return masked


def is_masked(words: Sequence[str]) -> bool:
    """Whether a command holds a mask that `masked_command` put in place of a password."""
    return any(_holds_the_mask(word) for word in words)


def _holds_the_mask(word: str) -> bool:
    return word == MASK or word.endswith(f"={MASK}") or f":{MASK}@" in word


def own_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The command-line options given to the run that are the script's own, not Sacred's.

    An option that seems to hold a password is left out.
    """
    flags = [flag for flag in options if flag.startswith("--") and flag not in _SACREDS_OPTIONS]
    given = {flag: options[flag] for flag in flags if options[flag]}
    secret_flags = keys_with_passwords(given)
    return {flag: value for flag, value in given.items() if flag not in secret_flags}


def keys_with_passwords(settings: Mapping[str, Any]) -> list[str]:
    """The keys whose values seem to hold a password."""
    return [key for key, value in settings.items() if _holds_a_password(key, value)]


def looks_secret(name: str, file: Path) -> bool:
    """Whether a file seems to hold a key or a password, judging by its name or first bytes."""
    if _SECRET_FILE_NAME.search(name):
        return True
    with open(file, "rb") as opened:
        start = opened.read(_BYTES_TO_LOOK_AT)
    if name.lower().endswith(_SETTINGS_SUFFIXES):
        text = start.decode(errors="replace")
        if _SECRET_SETTING.search(text) or _LOGIN.search(text):
            return True
    return bool(_PRIVATE_KEY.search(start))


def is_hidden(path: Path, project: Path) -> bool:
    """Whether the file's name, or the name of a folder above it, starts with a dot.

    The project's own folder does not count, and neither do its parents.
    """
    for place in (path, *path.parents):
        is_project_or_above = project.is_relative_to(place)
        if is_project_or_above:
            return False
        if place.name.startswith("."):
            return True
    return False


def _holds_a_password(key: str, value: Any) -> bool:
    if isinstance(value, dict):
        return any(_holds_a_password(str(name), item) for name, item in value.items())
    if isinstance(value, list | tuple):
        return any(_holds_a_password(key, item) for item in value)
    if not isinstance(value, str) or not value:
        return False
    return _is_secret_name(key) or bool(_LOGIN.search(value))


def _is_secret_name(name: str) -> bool:
    _, _, last_part = name.lstrip("-").rpartition(".")
    return bool(_SECRET_NAME.search(last_part))
