"""Regenerates the committed files that follow from the code. A test fails when one is stale."""

import json
import re
from pathlib import Path
from typing import Any

import typer
from pydantic.json_schema import GenerateJsonSchema

from qwenstack.building.build import Built
from qwenstack.cli import json_outputs as outputs
from qwenstack.cli.choice_output import ChosenRecipe
from qwenstack.cli.fit_output import Fit
from qwenstack.cli.main import build_app
from qwenstack.cli.run_outputs import FinishedRun, RunList, TunedRun
from qwenstack.compose.render import render
from qwenstack.engines import all_engines, engine_folders
from qwenstack.facts.models.entries import ModelEntry
from qwenstack.hub.pull import Pulled
from qwenstack.loading import load_recipe, with_changes
from qwenstack.measure.racing.standings import RaceResult
from qwenstack.measure.upgrade import StackUpgrade
from qwenstack.preparing.catalogs.index import CatalogIndex
from qwenstack.preparing.catalogs.store import CatalogList
from qwenstack.recipe.builtins import builtin_names
from qwenstack.recipe.keys import SECTIONS
from qwenstack.recipe.schema import ENGINE_KEYS, Recipe, Section
from qwenstack.stack.boot.service import Services
from qwenstack.stack.disk.inventory import DiskItems

ROOT = Path(__file__).parents[1]
STACK_FILES = {"gb10-fp8": "gb10"}
JSON_OUTPUTS = {
    "bench": FinishedRun,
    "build": Built,
    "catalog-list": CatalogList,
    "chat": outputs.Answer,
    "check": FinishedRun,
    "connect": outputs.ClientSettings,
    "connect-remove": outputs.ChangedFiles,
    "connect-template": outputs.ChangedFiles,
    "diagnose": outputs.Findings,
    "disk": DiskItems,
    "doctor": outputs.Checkup,
    "failure": outputs.Findings,
    "fit": Fit,
    "import": outputs.ImportedRecipe,
    "init": ChosenRecipe,
    "list": outputs.RecipeList,
    "lock": outputs.Lock,
    "prove": outputs.ProofReport,
    "pull": Pulled,
    "report": RunList,
    "restart": outputs.StackStatus,
    "service-install": Services,
    "service-install-print": outputs.UnitText,
    "service-status": Services,
    "show": outputs.ShownRecipe,
    "status": outputs.StackList,
    "tune": TunedRun,
    "tune-race": RaceResult,
    "up": outputs.StackStatus,
    "up-dry-run": outputs.DryRun,
    "upgrade": outputs.Upgrade,
    "upgrade-stack": StackUpgrade,
    "usage": outputs.UsageList,
    "verify": outputs.Verification,
}


def stack_files() -> dict[str, str]:
    files = {}
    for name in builtin_names():
        recipe = load_recipe(name)
        if recipe.cluster:
            for node in range(len(recipe.cluster.addresses)):
                files[f"stacks/{name}-node{node}.yml"] = render(with_changes(recipe, {"cluster": {"node": node}}))
        else:
            files[f"stacks/{STACK_FILES.get(name, name)}.yml"] = render(recipe)
    return files


def owners(key: str) -> str:
    return ", ".join(engine.name for engine in all_engines() if key in engine.keys) if key in ENGINE_KEYS else ""


def editor_schema() -> str:
    """The schema of a file, which may leave anything to `extends` and take anything away with null."""
    schema = Recipe.model_json_schema()
    schema["properties"]["engine"]["enum"] = list(engine_folders())
    for key in ENGINE_KEYS:
        schema["properties"][key]["x-engine"] = owners(key)
    schema["properties"]["extends"] = {"type": "string", "description": "A built-in recipe's name, or a file."}
    schema["properties"]["flags"] = {
        "type": ["object", "array"],
        "description": Recipe.model_fields["flags"].description,
    }
    for section in [schema, *(schema["$defs"][model.__name__] for model in SECTIONS.values())]:
        section.pop("required", None)
        section["properties"] = {name: _nullable(field) for name, field in section["properties"].items()}
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema, indent=2) + "\n"


def _nullable(field: dict[str, Any]) -> dict[str, Any]:
    about = {key: field.pop(key) for key in ("description", "default", "x-engine") if key in field}
    field.pop("title", None)
    choices = [choice for choice in field.get("anyOf", [field]) if choice != {"type": "null"}]
    for choice in list(choices):
        if choice.get("type") == "array":
            choices.append({"type": "string"})
        elif "on" in choice.get("enum", []) or "no" in choice.get("enum", []):
            choices.append({"type": "boolean"})  # editors that read YAML 1.1 see one there
        for values in [choice.get("additionalProperties"), *choice.get("patternProperties", {}).values()]:
            if isinstance(values, dict):
                kinds = values["type"]
                values["type"] = [*(kinds if isinstance(kinds, list) else [kinds]), "null"]
    return about | {"anyOf": [*choices, {"type": "null"}]}


class OutputSchema(GenerateJsonSchema):
    """Every field is always printed, and a later release may print more."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return {key: value for key, value in super().model_schema(schema).items() if key != "additionalProperties"}


def output_schemas() -> dict[str, str]:
    files = {}
    for name, model in JSON_OUTPUTS.items():
        schema = model.model_json_schema(mode="serialization", schema_generator=OutputSchema)
        files[f"schemas/{name}.json"] = json.dumps({"$schema": OutputSchema.schema_dialect} | schema, indent=2) + "\n"
    return files


def field_table(model: type[Section], prefix: str = "") -> list[str]:
    rows = []
    for name, field in model.model_fields.items():
        if name in SECTIONS:
            rows += field_table(SECTIONS[name], f"{name}.")
            continue
        engine = owners(prefix.rstrip(".") or name)
        default = "" if field.is_required() or field.default in (None, "", [], {}) else f"`{field.default}`"
        rows.append(f"| `{prefix}{name}` | {engine} | {default} | {field.description} |")
    return rows


def command_help(command: Any = None, name: str = "qwenstack", parent: Any = None) -> list[str]:
    """What `--help` prints for a command and for each one below it, whatever the width of this terminal."""
    command = command or typer.main.get_command(build_app())
    context = command.context_class(
        command, info_name=name, parent=parent, terminal_width=110, **command.context_settings
    )
    text = re.sub(r"(\n\nOptions:)?\n  -h, --help .*", "", command.get_help(context))
    lines = ["", f"## {context.command_path}", "", "```text", text, "```"]
    for child_name, child in getattr(command, "commands", {}).items():
        lines += command_help(child, child_name, context)
    return lines


def with_tables(page: str, tables: dict[str, list[str]]) -> str:
    text = (ROOT / page).read_text()
    for name, rows in tables.items():
        block = f"<!-- generated: {name} -->\n" + "\n".join(rows) + "\n<!-- end -->"
        text = re.sub(rf"<!-- generated: {name} -->.*?<!-- end -->", block.replace("\\", r"\\"), text, flags=re.DOTALL)
    return text


def generated_files() -> dict[str, str]:
    recipes = [load_recipe(name) for name in builtin_names()]
    tables = {
        "fields": ["| Key | Only on | Default | Meaning |", "|---|---|---|---|", *field_table(Recipe)],
        "recipes": ["| Recipe | Port | For |", "|---|---|---|"]
        + [f"| `{recipe.name}` | {recipe.port} | {recipe.description} |" for recipe in recipes],
    }
    return (
        stack_files()
        | output_schemas()
        | {
            "recipe.schema.json": editor_schema(),
            "catalog.schema.json": json.dumps(CatalogIndex.model_json_schema(), indent=2) + "\n",
            "model.schema.json": json.dumps(ModelEntry.model_json_schema(), indent=2) + "\n",
            "docs/reference/recipes.md": with_tables("docs/reference/recipes.md", tables),
            "docs/reference/commands.md": with_tables("docs/reference/commands.md", {"help": command_help()}),
        }
    )


if __name__ == "__main__":
    for name, text in generated_files().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text)
