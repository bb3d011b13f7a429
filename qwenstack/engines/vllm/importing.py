"""How people start vLLM."""

import ipaddress
import math
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from qwenstack.engines.argv import Flags
from qwenstack.engines.importer import Importer, Note, Start
from qwenstack.engines.values import Fields
from qwenstack.engines.vllm import ENGINE
from qwenstack.engines.vllm.settings import read_count

_SERVE = ["vllm", "serve"]


class VllmImporter(Importer):
    engine = ENGINE
    is_default = True
    command = "vllm serve"
    command_pattern = r"vllm serve |python3? -m vllm"
    name_pattern = "vllm"
    gpu_image_pattern = r"cuda|vllm(?!.*(?:cpu|rocm|xpu))"
    working_folder = "/vllm-workspace"
    default_host = "0.0.0.0"
    model_is_positional = True
    template_flag = "chat-template"
    config_flag = "config"
    key_variables = (ENGINE.key_variable,)
    text_flags = frozenset({"root-path", "served-model-name"})
    written_flags = frozenset({"download-dir"})
    spark_keys: ClassVar[Mapping[str, str]] = {
        "tensor_parallel": "tensor-parallel-size",
        "pipeline_parallel": "pipeline-parallel-size",
        "data_parallel": "data-parallel-size",
        "model_revision": "revision",
    }

    def start_by(self, program: str | None, word: str, rest: list[str]) -> Start | None:
        if rest[:1] == ["serve"] and program in {"vllm", "vllm.entrypoints.cli.main", None}:
            return Start([word, "serve"] if program == "vllm" else _SERVE, rest[1:])
        return (
            Start(_SERVE, rest) if re.fullmatch(r"vllm\.entrypoints\.(?:openai\.)?api_server", program or "") else None
        )

    def start_in_image(self, argv: list[str]) -> Start | None:
        return Start(_SERVE, argv[1:]) if argv[:1] == ["serve"] else None

    def other_images(self) -> list[Fields]:
        return [
            {"image": f"{ENGINE.official_image}:v{version}"} for version in reversed(ENGINE.dialect.catalog.versions)
        ]

    def host_container(self, fields: Fields) -> Fields:
        return {"ipc": "host"}

    def take_hub_model(self, flags: Flags) -> Fields | None:
        if not isinstance(model := flags.get("model"), str):
            return None
        # vLLM answers to the model as it was typed, and existing clients ask for that.
        flags.setdefault("served-model-name", model)
        return {"model": flags.pop("model")} if re.fullmatch(r"(?i)\w[^/\\]*/[^/]+(?<!\.gguf)", model) else None

    def take_fields(self, flags: Flags, env: dict[str, str], located: Fields, note: Note) -> Fields:
        """The flags for several machines become `cluster`, which brings the host network that they need."""
        nodes, node, head = (str(flags.get(name, "0")) for name in ("nnodes", "node-rank", "master-addr"))
        if not re.fullmatch(r"[2-9]", nodes):
            return {}
        try:
            ipaddress.ip_address(head)
            cluster = {"interface": env["NCCL_SOCKET_IFNAME"], "node": int(node)}
        except (ValueError, KeyError):
            note("This is one of several machines, and its link could not be read.", "Start from gb10-pair.")
            return {}
        own = env.pop("VLLM_HOST_IP", head)
        addresses = [own if str(number) == node else head for number in range(int(nodes))]
        if len(set(addresses)) < len(addresses):
            note("The file does not give every machine's address.", "Correct the list in cluster.addresses.")
        for name in ("nnodes", "node-rank", "master-addr", "headless"):
            flags.pop(name, None)
        if flags.setdefault("tensor-parallel-size", "1") == nodes:
            del flags["tensor-parallel-size"]
        return {"cluster": {"addresses": addresses} | cluster}

    def meaning(self, flags: Flags) -> Flags:
        counts = {name: read_count(flags.get(name)) for name in ("max-model-len", "max-num-batched-tokens")}
        return flags | {name: str(count) for name, count in counts.items() if count}

    def machines(self, argv: Sequence[str]) -> int:
        flags, _ = ENGINE.dialect.syntax.read(argv)
        return math.prod(read_count(flags.get(f"{way}-parallel-size")) or 1 for way in ("tensor", "pipeline", "data"))


PART = VllmImporter()
