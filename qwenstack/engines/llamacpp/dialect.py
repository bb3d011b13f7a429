"""llama-server's flags and versions, and the flags that do not map one to one to recipe keys."""

from qwenstack.engines.argv import Flags, json_object
from qwenstack.engines.dialect import Dialect, keep_as_flag
from qwenstack.engines.llamacpp import ENGINE, launch, versions
from qwenstack.engines.llamacpp.settings import ALL_LAYERS, LlamaSettings, resolve
from qwenstack.engines.values import Fields, Version
from qwenstack.facts.targets import targets
from qwenstack.recipe.schema import Recipe


class LlamaDialect(Dialect[LlamaSettings]):
    engine = ENGINE
    port = launch.PORT
    fields = launch.FIELDS
    flags = staticmethod(launch.server_flags)
    resolve = staticmethod(resolve)

    def snapshot_for(self, label: str) -> str | None:
        return versions.snapshot_for(label, self.catalog.versions)

    def version(self, recipe: Recipe) -> Version:
        """Takes an unknown image that is asked for a fork's cache type to be that fork."""
        version = super().version(recipe)
        fork = versions.fork_with(recipe.cache_type_k, recipe.cache_type_v)
        if fork and not version.certain and not recipe.image.startswith(versions.OFFICIAL_IMAGE):
            return self.version_named(f"{fork.name}?")
        # What is known of a fork describes its pinned commit alone.
        built = targets().get(version.label) if recipe.build_ref and not recipe.engine_version else None
        if built and built.repository and not built.repository.is_pin(recipe.build_ref):
            return self.version_named(f"{version.label}?")
        return version

    def fold_special(self, flags: Flags, fields: Fields) -> None:
        keep_as_flag(flags, fields, "context", "ctx-size", "0")
        keep_as_flag(flags, fields, "gpu_layers", "n-gpu-layers", "auto|-1")
        keep_as_flag(flags, fields, "parallel", "parallel", "-1")
        keep_as_flag(flags, fields, "threads", "threads", "-1|0")
        keep_as_flag(flags, fields, "prompt_cache_mib", "cache-ram", "-1")
        keep_as_flag(flags, fields, "idle_unload", "sleep-idle-seconds", "-1")
        keep_as_flag(flags, fields, "fit_target", "fit-target", r".*[,/].*")
        if flags.get("n-gpu-layers") == "all":
            flags["n-gpu-layers"] = ALL_LAYERS
        if flags.pop("cpu-moe", None):
            flags["n-cpu-moe"] = ALL_LAYERS
        if isinstance(flags.get("tensor-split"), str):
            flags["tensor-split"] = flags["tensor-split"].replace("/", ",")
        for name, field in {"alias": "served_names", "hf-repo": "model", "hf-file": "model_file"}.items():
            if name in flags:
                fields[field] = flags.pop(name)
        if "reasoning" in flags:
            reasoning = flags.pop("reasoning")
            fields["thinking"] = None if reasoning == "auto" else reasoning
        if flags.get("spec-type") == "draft-mtp":
            fields["speculative_tokens"] = flags.pop("spec-draft-n-max", 3)
            flags["spec-type"] = None
        elif "spec-type" in flags:
            fields["speculative_tokens"] = None
        if "spec-type" in flags:
            fields["drafting"] = None
        if flags.get("chat-template-kwargs") is not None:
            json_object("chat-template-kwargs", flags["chat-template-kwargs"])
        old: Flags = {name: flags.pop(name) for name in ("mmap", "mlock", "direct-io") if name in flags}
        if old and "load-mode" not in flags:
            flags["load-mode"] = _load_mode(old)


def _load_mode(old: Flags) -> str:
    if old.get("direct-io"):
        return "dio"
    if old.get("mmap") is False:
        return "mlock" if old.get("mlock") else "none"
    return "mmap+mlock" if old.get("mlock") else "mmap" if old.get("mmap") else "auto"


PART = LlamaDialect()
