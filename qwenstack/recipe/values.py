"""Field types that accept values as people type them."""

import ipaddress
import math
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from qwenstack.plain import bytes_in

DOCKER_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$"
RESERVED_LABELS = ("io.qwenstack.", "com.docker.compose.")

_GROUPED = re.compile(r"\d{1,3}(?:[,_' \u00a0\u202f]\d{3})+")
_SUFFIXED = re.compile(r"(\d{1,9}) ?([km])")
_TIME_PART = r"(\d{1,9}(?:\.\d{1,9})?)(h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)"
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}


def parse_count(value: Any) -> Any:
    """`128k` is 131072; `131,072` and `131_072` are too."""
    if isinstance(value, bool):
        raise ValueError("should be a whole number")
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if _GROUPED.fullmatch(text):
        return int(re.sub(r"\D", "", text))
    if match := _SUFFIXED.fullmatch(text):
        return int(match[1]) * (1024 if match[2] == "k" else 1024 * 1024)
    if re.fullmatch(r"\d{1,3}(?:\.\d{3})+", text):
        raise ValueError(f"is ambiguous, as the dot may be a decimal point; write {text.replace('.', '')}")
    return text


def parse_duration(value: Any) -> Any:
    """Seconds from `90`, `10m`, `10 minutes` or `1h30m`. `never` and its like are None."""
    text = re.sub(r"\s", "", str(value).lower())
    if text in {"none", "never", "off", "no", "false", "0"}:
        return None
    if re.fullmatch(r"\d{1,13}", text) or _GROUPED.fullmatch(text):
        return int(re.sub(r"\D", "", text))
    if not re.fullmatch(f"(?:{_TIME_PART}){{1,3}}", text):
        raise ValueError("should be a time such as 90s, 10m or 1h30m, or `never`")
    return math.ceil(sum(float(number) * _SECONDS_IN[unit[0]] for number, unit in re.findall(_TIME_PART, text)))


def _parse_mebibytes(value: Any) -> Any:
    """A plain number, or one such as `8k`, counts MiB already."""
    size = None if str(value).lower().endswith("k") else bytes_in(str(value))
    return parse_count(value) if size is None else math.ceil(size / (1 << 20))


def _parse_size(value: Any) -> Any:
    """Docker's spelling of `24 GiB`. A number without a unit is bytes to Docker, which for a small one nobody means."""
    text = re.sub(r"\s|(?<=[kmgt])i(?=b?$)", "", str(value).lower())
    if re.fullmatch(r"0*[1-9]\d{0,5}(\.\d+)?", text):
        raise ValueError(f"has no unit, so Docker would read it as bytes; write {text}g or {text}m")
    return text


def _parse_gpus(value: Any) -> Any:
    text = ",".join(map(str, value)) if isinstance(value, list) else value
    return re.sub(r"\s*,\s*", ",", text.strip()) if isinstance(text, str) else text


def is_yes(value: Any) -> bool:
    """Whether a value that is not yet validated will be true."""
    return str(value).strip().lower() in {"true", "yes", "on", "1", "t", "y"}


def _parse_share(value: Any) -> Any:
    if isinstance(value, str):
        text = re.sub(r"^0,(?=\d)", "0.", value.strip())
        return round(float(text[:-1]) / 100, 6) if re.fullmatch(r"\d+(?:\.\d+)? ?%", text) else text
    return value


def _check_share(value: float) -> float:
    if not 0 < value <= 1:
        hint = f"; for {value:g} percent write {value / 100:g}" if 2 <= value <= 100 else ""
        raise ValueError(f"is a share of GPU memory (--gpu-memory-utilization), above 0 and at most 1{hint}")
    return value


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _parse_switch(value: Any) -> Any:
    word = str(value).strip().lower()
    if word in {"true", "yes", "1", "enabled"}:
        return "on"
    return "off" if word in {"false", "no", "0", "disabled"} else word


def _parse_list(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def parse_methods(value: Any) -> Any:
    """Reads `mtp,ngram` or `mtp+ngram`, in any letter case. `off` is `none`."""
    names = _parse_list(value.replace("+", ",")) if isinstance(value, str) else ["none"] if value is False else value
    if not isinstance(names, list):
        return names
    plain = (str(name).strip().lower().replace("n-gram", "ngram").replace("dflash2", "dflash") for name in names)
    return list(dict.fromkeys("none" if name in {"off", "false", "no"} else name for name in plain))


def _check_methods(names: list[str]) -> list[str]:
    if len(set(names) - {"ngram"}) > 1 or ("none" in names and len(names) > 1):
        raise ValueError("can hold one method, and ngram beside it")
    return names


def _check_text(text: str) -> str:
    if "\0" in text or any("\ud800" <= character <= "\udfff" for character in text):
        raise ValueError("holds a NUL or bytes that are not UTF-8, which no command line can carry")
    return text


def _check_address(text: str) -> str:
    try:
        return str(ipaddress.ip_address("127.0.0.1" if text.lower() == "localhost" else text.strip("[] ")))
    except ValueError:
        raise ValueError("should be an IP address: 127.0.0.1 for this machine only, 0.0.0.0 for all") from None


def _check_link_address(text: str) -> str:
    """`ip address` prints one with its network's length after it."""
    try:
        return _check_address(text.partition("/")[0])
    except ValueError:
        raise ValueError("should be the IP address that `ip address` shows for the link on that machine") from None


def parse_labels(value: Any) -> Any:
    """Compose's list of `NAME=VALUE` lines is how most proxies' manuals write labels."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return dict(item.partition("=")[::2] for item in value)
    return value


def _check_labels(labels: dict[str, str]) -> dict[str, str]:
    if taken := [name for name in labels if name.startswith(RESERVED_LABELS)]:
        raise ValueError(f"cannot hold {taken[0]}, as qwenstack and Compose find the stack by such labels")
    return labels


def _or_text(kind: str) -> WithJsonSchema:
    return WithJsonSchema({"type": [kind, "string"]})


Text = Annotated[str, AfterValidator(_check_text)]
Name = Annotated[Text, Field(min_length=1)]
Word = Annotated[Name, BeforeValidator(lower)]
Scalar = Annotated[Text, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Whole = Annotated[int, Field(ge=0, le=1 << 40), BeforeValidator(parse_count), _or_text("integer")]
Count = Annotated[int, Field(ge=1, le=1 << 40), BeforeValidator(parse_count), _or_text("integer")]
Duration = Annotated[
    Annotated[int, Field(ge=1, lt=1 << 31)] | None,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": ["integer", "string", "null"]}),
]
Seconds = Annotated[
    int, Field(ge=1, le=1 << 40), BeforeValidator(lambda time: parse_duration(time) or 0), _or_text("integer")
]
SecondsOrNever = Annotated[
    int, Field(ge=0, le=1 << 40), BeforeValidator(lambda time: parse_duration(time) or 0), _or_text("integer")
]
Mebibytes = Annotated[int, Field(ge=0, le=1 << 40), BeforeValidator(_parse_mebibytes), _or_text("integer")]
GpuList = Annotated[str, Field(pattern=r"^[\w-]+(,[\w-]+)*$"), BeforeValidator(_parse_gpus), _or_text("array")]
DraftMethods = Annotated[
    list[Literal["none", "ngram", "mtp", "dflash", "dspark", "eagle3", "draft-model"]],
    AfterValidator(_check_methods),
    BeforeValidator(parse_methods),
    _or_text("array"),
]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(parse_count)]
Share = Annotated[float, AfterValidator(_check_share), BeforeValidator(_parse_share), _or_text("number")]
Address = Annotated[str, AfterValidator(_check_address)]
LinkAddress = Annotated[str, AfterValidator(_check_link_address)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.]*$")]
Size = Annotated[str, Field(pattern=r"^\d+(\.\d+)?([kmgt]b?|b)?$"), BeforeValidator(_parse_size)]
DockerName = Annotated[str, Field(pattern=DOCKER_NAME)]
HostName = Annotated[str, Field(pattern=r"^(\*\.)?[A-Za-z0-9:][A-Za-z0-9.:_-]{0,252}$")]
Labels = Annotated[
    dict[Name, Scalar],
    AfterValidator(_check_labels),
    WithJsonSchema({"type": ["object", "array"]}),
]

LOWER_CASE = BeforeValidator(lower)
SWITCH = BeforeValidator(_parse_switch)
COMMA_LIST = BeforeValidator(_parse_list)
