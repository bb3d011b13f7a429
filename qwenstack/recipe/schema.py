"""What a recipe can say. The JSON Schema and the reference page are generated from this."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from qwenstack.facts.families import Family, family_of
from qwenstack.facts.makers import DEFAULT_MAKER, Backend, Maker, backends, makers
from qwenstack.recipe.values import (
    COMMA_LIST,
    LOWER_CASE,
    SWITCH,
    Address,
    Count,
    DockerName,
    DraftMethods,
    Duration,
    GpuList,
    HostName,
    Labels,
    LinkAddress,
    Mebibytes,
    Name,
    Port,
    Scalar,
    Seconds,
    SecondsOrNever,
    Share,
    Size,
    Text,
    Variable,
    Whole,
    Word,
)

RECIPE_VERSION = 1
MOST_MODELS = 12
STACK_NAME = r"^[a-z0-9][a-z0-9_-]{0,62}$"
PLACEHOLDER = re.compile(r"(?<![${])\{([a-z_]+)\}")
"""In a server's command and variables. A shell's `${name}` and Jinja's `{{name}}` are none."""

Encoder = Literal["embeddings", "rerank"]
Addon = Literal["webui", "monitoring", "proxy", Encoder]
Task = Literal["chat", "embed", "rerank"]
Switch = Annotated[Literal["on", "off", "auto"], SWITCH]
# Strict, or the numbers 1 and 0 in a Python mapping would turn into a bare flag and no flag.
FlagValue = StrictBool | Scalar | list[Scalar]


def _about(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


def _one_of(names: Iterable[str]) -> GetPydanticSchema:
    """A Literal of names that come from a data file."""
    return GetPydanticSchema(lambda _, __: core_schema.literal_schema([*names]))


def _engine_key(description: str) -> Any:
    """A key that only some engines have. Each engine lists those that it takes."""
    return Field(None, description=description, json_schema_extra={"x-engine": True})


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class Mount(Section):
    source: Name = Field(description="A file or folder on the host. It must exist, unless `create` is set.")
    target: Name = Field(description="Its absolute path in the container.", pattern="^/")
    read_only: bool = _about("Whether the engine is kept from writing there.", True)
    create: bool = _about("Whether Docker makes an empty folder when the source is missing.", False)


class Container(Section):
    gpus: GpuList = _about("`all`, `none`, or GPU numbers or UUIDs such as `0,1`.", "all")
    gpu_count: Count = _about("How many GPUs `all` stands for in Kubernetes, if the split does not tell.", 1)
    gpu_resource: Name | None = _about("What Kubernetes calls these GPUs, if not by the maker's usual name.")
    claim: Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$")] | None = _about(
        "In Kubernetes, a PersistentVolumeClaim of your own that holds the model for every replica."
    )
    cdi: bool | None = _about("Ask for NVIDIA GPUs by CDI. Unset: `up` does so under Podman and rootless Docker.")
    entrypoint: list[Name] = _about("For an image whose own entrypoint is not the server: the words that start it.", [])
    runtime: Name | None = _about("A Docker runtime such as `nvidia`, for hosts that need it named.")
    ipc: Name | None = _about("`host` shares the host's shared memory.")
    shm_size: Size | None = _about("Size of /dev/shm when `ipc` is not `host`.")
    memory: Size | None = _about("Memory limit, such as `100g`.")
    ulimits: dict[Word, int] = _about("Limits by name; -1 is unlimited.", {})
    capabilities: Annotated[list[Name], COMMA_LIST] = _about("Added Linux capabilities.", [])
    devices: Annotated[list[Name], COMMA_LIST] = _about("Host devices, such as /dev/infiniband.", [])
    mounts: list[Mount] = _about("More bind mounts, each with `source`, `target`, `read_only` and `create`.", [])
    selinux: Annotated[Literal["relabel", "disable"], LOWER_CASE] | None = _about(
        "Under SELinux, `relabel` labels your mounted files for containers, and `disable` exempts the engine."
    )
    restart: Annotated[Literal["no", "always", "on-failure", "unless-stopped"], LOWER_CASE] = _about(
        "Docker's restart policy.", "unless-stopped"
    )


class Health(Section):
    interval: Seconds = _about("Seconds between Docker's health checks.", 30)
    timeout: Seconds = _about("Seconds that one check may take.", 10)
    retries: Count = _about("The most failures in a row before the container is unhealthy.", 30)
    start_period: Seconds = _about("Seconds of grace at start. `up` gives up after this long without progress.", 900)
    hang_after: SecondsOrNever = _about(
        "Seconds without progress after which a serving engine is restarted; 0 is never.", 600
    )


class Cluster(Section):
    addresses: Annotated[list[LinkAddress], COMMA_LIST] = Field(
        min_length=2, description="Each machine's address on the link between them. The first serves HTTP."
    )
    interface: Name = Field(description="The link's network interface.")
    node: Whole = _about("Which of the machines this is, from 0; `--node` sets this.", 0)
    firewalled: bool = _about("Says that a firewall closes this machine to all but its peers, as `up` asks.", False)

    @model_validator(mode="after")
    def _node_exists(self) -> Self:
        if self.node >= len(self.addresses):
            raise ValueError(f"has nodes 0 to {len(self.addresses) - 1}, and no node {self.node}")
        return self


class Server(Section):
    command: list[Scalar] = _about(
        "The words after the image's entrypoint. Here and in `env`, `{model}` and the like stand for settings.", []
    )
    port: Port = _about("The port on which it listens inside the container, on all addresses.", 8000)
    health_path: Annotated[str, Field(pattern=r"^/[A-Za-z0-9_./:-]*$")] = _about(
        "The path that answers 200 once the model is loaded.", "/health"
    )
    health_command: list[Name] = _about("For an image with neither bash nor wget: words that exit 0 by then.", [])
    key_variable: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = _about(
        "The variable from which it reads its API key. Unset: the proxy add-on goes in front, and asks for the key."
    )
    data: Annotated[Name, Field(pattern=r"^/[^:$]+$")] | None = _about(
        "A folder in the container that outlives it, for what the server downloads or compiles."
    )


class Recipe(Section):
    """What to serve and how. A setting left at None is left to the engine."""

    version: Literal[1] = _about("The recipe format.", RECIPE_VERSION)
    name: str = Field(
        pattern=STACK_NAME,
        description="The stack's name, in a-z, 0-9, `-` and `_`; by default the file's.",
    )
    description: Text = _about("One line for `list` and the top of the Compose file.", "")
    picked_for: Text | None = _about("Set by `up` on a recipe that it picked: `host`, or the model that was named.")

    engine: str = Field(description="The server.")
    image: str = Field(pattern=r"^[A-Za-z0-9][\w.:/@+-]*$", description="The container image, as `repository:tag`.")
    engine_version: Word | None = _about(
        "`0.22.1`, `b9246` or a fork's name; by default read from the image's tag. It decides how flags are spelt. "
        "A trailing `?` marks a guess."
    )
    build: Word | None = _about("The build target that makes the image. Such an image is never pulled.")
    build_ref: Name | None = _about("The source commit to build, in place of the target's own pin.")
    maker: Annotated[str, _one_of(makers()), LOWER_CASE] = _about(
        "Whose GPUs it runs on. Changing it swaps an image that is built for another's.", DEFAULT_MAKER
    )
    backend: Annotated[Annotated[str, _one_of(backends())] | None, LOWER_CASE] = _about(
        "What drives them. Unset: the one in the image's name, or else CUDA on NVIDIA and Vulkan on the others."
    )

    server: Server | None = _engine_key("How the image's server is started and reached.")

    model: Name = Field(description="A Hub id (`owner/name`) or a local path.")
    model_file: Name | None = _engine_key("The GGUF in the Hub repository: a file name, or a quant such as `Q4_K_M`.")
    vision: bool | None = _engine_key(
        "Whether the model takes images. Unset: a checkpoint does if it can, and a GGUF if `projector` is set."
    )
    projector: Name | None = _engine_key(
        "The vision projector: a file in the repository, `owner/name:FILE` in another, or a path. `vision` finds one."
    )
    revision: Name | None = _about("The Hub revision.")
    task: Annotated[Task | None, LOWER_CASE] = _about(
        "What the model does. Unset: `embed` or `rerank` if its files or its name say so, and else `chat`."
    )
    model_context: Count | None = _about("The longest context that the model was trained for.")
    served_names: Annotated[list[Name], COMMA_LIST] = _about("Names that clients ask for; the first is shown.", [])

    more_models: Annotated[dict[Name, dict[str, Any]], Field(max_length=MOST_MODELS - 1)] | None = _engine_key(
        "Further models on the same port, by the name that clients ask for, each with the settings in which it differs."
    )
    loaded_models: Count | None = _engine_key(
        "How many of those models may be in memory at once. Unset: as many as fit under `up`, and 1 in a rendered file."
    )

    port: Port = _about("The port on the host.", 8000)
    bind: Address = _about("The host address that the port opens on.", "127.0.0.1")
    publish: bool = _about("false opens no port on the host; other containers still reach the stack.", True)
    require_api_key: bool | None = _about(
        "false: serve without a key. true: plain Compose stops unless `QWENSTACK_API_KEY` is exported. "
        "Unset: it makes a key then. `up` makes one unless this is false."
    )
    requests_per_key: Count = _about("Requests at once that the proxy allows each person's key.", 4)
    https: bool | None = _about("Serve HTTPS through the proxy add-on. Unset: only if there is an `https_certificate`.")
    https_names: Annotated[list[HostName], COMMA_LIST] = _about(
        "More names for the stack's own authority to certify.", []
    )
    https_certificate: Name | None = _about(
        "A PEM file with your own certificate and its chain. Unset: the stack makes one."
    )
    https_key: Name | None = _about("Its private key, unless the same file holds that.")

    context: Count | None = _about("Context length in tokens; `128k` is 131072.")
    parallel: Count | None = _about("Sequences served at once.")
    batch_size: Count | None = _about("Prompt tokens per step.")
    drafting: DraftMethods | None = _engine_key(
        "How tokens are drafted: `mtp`, `ngram`, a drafter's kind, or `none`. A GGUF takes `ngram` beside another."
    )
    drafter: Name | None = _engine_key("A model that drafts, as a Hub id or a path. Its name tells its kind.")
    drafter_file: Name | None = _engine_key("The drafter's GGUF in its Hub repository: a file name or a quant.")
    drafter_revision: Name | None = _engine_key("The drafter's Hub revision.")
    speculative_tokens: Whole | None = _about(
        "Tokens that the drafter or multi-token prediction drafts at once; 0 turns that off. Unset: 2, or 7 for DFlash."
    )
    thinking: bool | None = _about("Whether the model reasons before it answers.")
    effort: Annotated[Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None, LOWER_CASE] = _about(
        "How long the model reasons unless a request says otherwise. Qwen3.8 takes `low`, `medium` and `xhigh`."
    )
    sampling: Annotated[Literal["coding", "chat", "non-thinking", "engine"] | None, LOWER_CASE] = _about(
        "Default sampling, from the model card. `non-thinking` also turns thinking off, and `thinking: false` brings "
        "that preset. `engine` leaves sampling to the engine in either mode."
    )
    chat_template: Name | None = _about("A Jinja file on the host that replaces the model's chat template.")
    template_text: Annotated[str | None, Field(min_length=1)] = _about(
        "The same as text, which goes into the Compose file. `chat_template` wins over it."
    )
    repair_template: bool = _about("false keeps a chat template that refuses or drops an agent's messages.", True)

    memory_share: Share | None = _engine_key("The share of GPU memory that the engine takes.")
    kv_cache_type: Word | None = _engine_key("The KV cache type, such as `fp8` or `auto`.")
    prefix_caching: bool | None = _engine_key(
        "Reuse the cache for prompts that start alike. Unset: the engine's default, but off beside drafting."
    )
    language_only: bool | None = _engine_key("Leave the vision encoder out.")
    quantization: Word | None = _engine_key("`awq` also sets float16. `auto` lets the engine detect both.")
    cluster: Cluster | None = _engine_key("Serve from several machines.")

    cache_type_k: Word | None = _engine_key("The K cache type, such as `f16` or `q8_0`.")
    cache_type_v: Word | None = _engine_key("The V cache type. A fork may have more.")
    flash_attention: Switch | None = _engine_key("Flash attention.")
    gpu_layers: Whole | None = _engine_key("Layers on the GPU; 999 is all. It turns the engine's own fitting off.")
    cpu_experts: Whole | None = _engine_key("Layers whose experts stay in RAM; 999 is all. It turns fitting off too.")
    fit_target: Mebibytes | None = _engine_key("MiB that the engine's own fitting leaves free on each GPU.")
    tensor_split: Annotated[list[Annotated[float, Field(ge=0, le=1e9)]] | None, COMMA_LIST] = _engine_key(
        "Each GPU's share of the layers, in PCI order, such as `10,16`."
    )
    main_gpu: Whole | None = _engine_key("The GPU that holds what is not split.")
    threads: Count | None = _engine_key("CPU threads, for prompts and for generation.")
    ubatch_size: Count | None = _engine_key("Prompt tokens per GPU pass. Larger is faster and takes more memory.")
    load_mode: Annotated[Literal["auto", "none", "mmap", "mlock", "mmap+mlock", "dio"] | None, LOWER_CASE] = (
        _engine_key("How weights are read. Older builds get `--no-mmap` and `--mlock` instead.")
    )
    prompt_cache_mib: Mebibytes | None = _engine_key("RAM for saved prompts; the default is 8192, and 0 is off.")
    idle_unload: Duration = _engine_key(
        "A time such as `10m` without requests, after which the model gives its memory back until the next one."
    )

    flags: dict[Name, FlagValue] = _about(
        "Any other engine flags, without the dashes: `true` for a bare flag, a list for several values.", {}
    )
    extra_args: list[Scalar] = _about(
        "Words added to the end of the engine's command line exactly as written, for a fork whose flags differ. "
        "The rules, `fit` and `tune` do not read them.",
        [],
    )
    env: dict[Variable, Scalar] = _about("Environment variables. Secrets are refused here.", {})
    pass_env: Annotated[list[Variable], COMMA_LIST] = _about("Variables handed on from your shell, by name.", [])
    addons: Annotated[list[Annotated[Addon, LOWER_CASE]], COMMA_LIST] = Field(
        [], description="Services beside the engine; `--with` sets this.", validate_default=True
    )
    addon_models: dict[Encoder, Name] = _about("Other GGUFs for `embeddings` and `rerank`, written like `model`.", {})
    addon_images: dict[Word, Name] = _about("Other images for those services, by service name.", {})
    service: str = Field(
        "engine",
        pattern=STACK_NAME,
        description="The engine's Compose service. Stacks that one project includes each need their own.",
    )
    labels: Labels = _about("Docker labels, such as a reverse proxy's, for the container that takes requests.", {})
    networks: Annotated[list[DockerName], COMMA_LIST] = _about(
        "Existing Docker networks that this container joins too.", []
    )
    compose_override: Name | None = _about("A Compose file of yours, which `up` merges over the one that it writes.")
    container: Container = Field(default_factory=Container, description="Docker settings.")
    health: Health = Field(default_factory=Health, description="Docker's health check.")

    @field_validator("https_key")
    @classmethod
    def _has_its_certificate(cls, key: str | None, earlier: ValidationInfo) -> str | None:
        if key and not earlier.data.get("https_certificate"):
            raise ValueError("needs https_certificate too")
        return key

    @field_validator("addons")
    @classmethod
    def _with_a_needed_proxy(cls, addons: list[str], earlier: ValidationInfo) -> list[str]:
        """It serves HTTPS, leads to the encoders, and asks for the key of a server that takes none."""
        uses_https = _uses_https(earlier.data.get("https"), earlier.data.get("https_certificate"))
        server = earlier.data.get("server")
        guards = server and not server.key_variable and earlier.data.get("require_api_key") is not False
        routes = not set(addons).isdisjoint(get_args(Encoder))
        return [*addons, "proxy"] if (uses_https or guards or routes) and "proxy" not in addons else addons

    @field_validator("backend")
    @classmethod
    def _is_the_makers(cls, backend: str | None, earlier: ValidationInfo) -> str | None:
        if (maker := makers().get(earlier.data.get("maker", ""))) and backend not in (None, *maker.backends):
            raise ValueError(f"should be {' or '.join(maker.backends)} while maker is {maker.name}")
        return backend

    @field_validator("container")
    @classmethod
    def _numbers_its_gpus(cls, container: Container, earlier: ValidationInfo) -> Container:
        has_uuids = earlier.data.get("maker", DEFAULT_MAKER) == DEFAULT_MAKER
        if not has_uuids and not re.fullmatch(r"all|none|[0-9]{1,2}(,[0-9]{1,2})*", container.gpus):
            raise ValueError("has gpus that are neither all, none nor numbers, and only NVIDIA's have UUIDs")
        return container

    @property
    def uses_gpu(self) -> bool:
        return self.container.gpus != "none"

    @property
    def gpu_maker(self) -> Maker:
        return makers()[self.maker]

    @property
    def gpu_backend(self) -> Backend:
        return self.gpu_maker.backend_for(self.image, self.backend)

    @property
    def uses_render_nodes(self) -> bool:
        return self.uses_gpu and not self.gpu_backend.driver

    @property
    def uses_cdi(self) -> bool:
        return self.uses_gpu and bool(self.container.cdi and self.gpu_maker.cdi_kind)

    @property
    def uses_https(self) -> bool:
        return _uses_https(self.https, self.https_certificate)

    @property
    def model_is_local(self) -> bool:
        return is_local_path(self.model)

    @property
    def model_is_on_hub(self) -> bool:
        """Whether qwenstack downloads it. A server that is not handed `{model}` gets its own."""
        return not self.model_is_local and self.hands_on("model")

    @property
    def placeholders(self) -> set[str]:
        texts = [*self.server.command, *self.env.values()] if self.server else []
        return {name for text in texts for name in PLACEHOLDER.findall(text)}

    def hands_on(self, setting: str) -> bool:
        """Whether the server learns of this setting. One that the recipe describes needs a placeholder for it."""
        return self.server is None or setting in self.placeholders

    @property
    def family(self) -> Family:
        return family_of(self.model, self.model_file)

    @property
    def thinks(self) -> bool | None:
        return False if self.thinking is None and self.sampling == "non-thinking" else self.thinking

    @property
    def sampling_values(self) -> dict[str, float]:
        """The card's preset for the mode that the model runs in, as the presets of one mode do not suit the other."""
        if self.sampling == "engine":
            return {}
        if self.thinks is False and (self.sampling or self.family.names):
            return self.family.preset("non-thinking")
        return self.family.preset("coding" if self.sampling == "non-thinking" else self.sampling)

    @property
    def served_task(self) -> Task:
        name = f"{self.model.rpartition('/')[2]} {self.model_file or ''}".lower()
        return self.task or ("rerank" if "rerank" in name else "embed" if "embed" in name else "chat")

    @property
    def served_name(self) -> str:
        """The name that clients ask for."""
        return self.served_names[0] if self.served_names else self.name

    def to_data(self) -> dict[str, Any]:
        """Plain data that loads back to this recipe."""
        return {"version": self.version} | self.model_dump(mode="json", exclude_defaults=True)


ENGINE_KEYS = [name for name, field in Recipe.model_fields.items() if field.json_schema_extra]
MODEL_KEYS = [
    *("model", "revision", "model_context", "served_names", "context", "parallel", "batch_size"),
    *("speculative_tokens", "thinking", "effort", "sampling", "flags"),
    *("chat_template", "template_text", "repair_template"),
    *(key for key in ENGINE_KEYS if key not in {"cluster", "server", "more_models", "loaded_models"}),
]
"""What an entry of `more_models` can set. The rest belongs to the container."""


def _uses_https(https: bool | None, certificate: str | None) -> bool:
    return bool(certificate) if https is None else https


def is_local_path(location: str) -> bool:
    """Loading makes every local path start this way, and a Hub id never does."""
    return location.startswith(("/", "~"))
