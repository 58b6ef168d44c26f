"""This process's S3 client, made from its own environment, and its errors in plain words."""

import os
import re
from datetime import timedelta
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from obstore.store import S3Store

PATIENCE = timedelta(seconds=10)  # for an outage; obstore would go on for three minutes

_SETTINGS = "AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


def require_obstore() -> None:
    if find_spec("obstore") is None:
        raise ValueError("S3 needs dscomb's extra `s3`. Add it with: pip install obstore")


@lru_cache(maxsize=16)
def _connect(bucket: str, settings: frozenset[tuple[str, str]], process: int) -> S3Store:
    require_obstore()
    from obstore.store import S3Store

    endpoints = {name: url for name, url in settings if name.startswith("AWS_ENDPOINT")}
    for name, url in endpoints.items():
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", url, re.ASCII):  # obstore panics
            raise ValueError(f"{name} must look like https://host or http://host:port")
    return S3Store(
        bucket,
        client_options={
            "allow_http": any(url.startswith("http:") for url in endpoints.values()),
            "timeout": dict(settings).get("AWS_TIMEOUT", "30s"),
        },
        retry_config={
            "max_retries": 100,
            "retry_timeout": PATIENCE,
            "backoff": {"max_backoff": PATIENCE / 5},
        },
    )


def client(bucket: str) -> S3Store:
    """obstore reads the AWS_* variables once, so other values, or a fork, get a new client."""
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _connect(bucket, settings, os.getpid())


def explain(error: Exception) -> tuple[type[OSError], str]:
    """The kind and the cause of a failure. A server's own text may quote keys, and is dropped."""
    text = str(error).partition("Debug source")[0].strip()
    status = re.search(r"status code: ((\d+)[\w ]*)", text)
    code = re.search(r"<Code>(\w+)</Code>", text)
    server = re.search(r"Error performing [A-Z]+ (https?://[^/\s]+)", text)
    if "/latest/api/token" in text:  # the last resort: a cloud machine's own role
        return PermissionError, "no keys were found. Set AWS_ACCESS_KEY_ID and its secret key"
    if code and code[1] == "NoSuchBucket":
        return OSError, "the bucket does not exist"
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError, "there is no such object"
    if status:
        answer = status[1].strip() + (f" ({code[1]})" if code else "")
        if status[2] in ("400", "401", "403"):
            return PermissionError, f"the server answered {answer}. Check {_SETTINGS}"
        return OSError, f"the server answered {answer}"
    if "redirect" in text:
        return OSError, "the bucket is in another region. Set AWS_REGION"
    if "TimedOut" in str(error):
        return ConnectionError, "the request timed out. On a slow network, set AWS_TIMEOUT=5min"
    if server:
        return ConnectionError, f"no answer from {server[1]}. Check the network and {_SETTINGS}"
    return OSError, text.removeprefix("Generic S3 error: ").partition("\n")[0]
