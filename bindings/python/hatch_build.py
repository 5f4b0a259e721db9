"""Build hooks that take the version, the licences and the models from auditline's repository.

An sdist contains all three, so the hooks do nothing when a wheel is built from one.
"""

import shutil
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

PROJECT = Path(__file__).resolve().parent
REPOSITORY = PROJECT.parent.parent
SCHEMA_DIRECTORY = REPOSITORY / "schema" / "v1"
IS_SDIST = (PROJECT / "PKG-INFO").is_file()

KINDS = ("tool-event", "security-event", "snapshot", "checkpoint", "span")
GENERATOR_OPTIONS = """
    --input-file-type jsonschema --output-model-type pydantic_v2.BaseModel
    --target-python-version 3.11 --base-class auditline_records._model.Model
    --enum-field-as-literal all --use-annotated --field-constraints --use-type-alias
    --use-field-description --use-schema-description --disable-timestamp --formatters builtin
"""


class MetadataHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        if IS_SDIST:
            return
        if not SCHEMA_DIRECTORY.is_dir():
            raise FileNotFoundError(
                f"{SCHEMA_DIRECTORY} does not exist; "
                "build auditline-records in a full checkout of auditline, or from its sdist"
            )
        manifest = tomllib.loads((REPOSITORY / "Cargo.toml").read_text(encoding="utf-8"))
        metadata["version"] = manifest["workspace"]["package"]["version"]
        for licence in REPOSITORY.glob("LICENSE-*"):
            shutil.copyfile(licence, PROJECT / licence.name)


class BuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not IS_SDIST:
            generate_models(PROJECT / "auditline_records" / "models")


def generate_models(output_directory: Path) -> None:
    """Replaces `output_directory` with a package that has one module for each record kind."""
    from datamodel_code_generator.__main__ import main as run_generator

    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir()
    (output_directory / "__init__.py").touch()
    for kind in KINDS:
        schema = SCHEMA_DIRECTORY / f"{kind}.schema.json"
        module = output_directory / f"{kind.replace('-', '_')}.py"
        arguments = [*GENERATOR_OPTIONS.split(), "--input", str(schema), "--output", str(module)]
        if exit_code := run_generator(arguments):
            raise RuntimeError(f"datamodel-codegen exited with code {exit_code:d} for {schema}")
